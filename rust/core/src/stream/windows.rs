//! Every window of a recorded signal.

use super::channel::Channel;
use super::plan::Plan;
use crate::error::Place;
use crate::fields::summary::Summary;
use crate::fields::{Encoder, Pixel};
use crate::series::{Batch, Values, refuse_non_finite};
use crate::{Result, Workers};

/// Encodes the windows of `signal`, of shape (1, channels, time), that start every `hop`
/// samples, into `out`, of shape (frames, planes, side, side). Errors count time from `first`.
///
/// Each thread slides through its own stretch of the signal, unless the hop is so long that
/// encoding afresh is cheaper.
pub fn encode_windows<P: Pixel>(
    encoder: &Encoder,
    signal: Values,
    (window, hop): (usize, usize),
    first: usize,
    out: &mut [P],
    workers: &Workers,
) -> Result<()> {
    super::check_window(encoder, window, hop)?;
    let windows = Batch::windows(signal, window, hop)?.starting_at(first);
    encoder.check_shapes(&windows, out.len(), encoder.pixels())?;
    let (frames, channels) = (windows.count(), encoder.channels());
    let cost = |plan: Plan| plan.cost(frames * hop, frames).saturating_mul(channels);
    let threads = workers.threads_for(cost(Plan::cheapest(encoder, window, hop, frames)));
    let plan = Plan::cheapest(encoder, window, hop, frames / threads);
    if frames == 0 || !plan.is_incremental() {
        return encoder.encode(&windows, out, workers);
    }

    // More stretches than threads balance the load, where starting one costs little.
    let spare = cost(plan) / (50 * plan.start * channels * threads);
    let stretch = frames.div_ceil(threads * spare.clamp(1, 16));
    let width = encoder.pixels() / channels;
    let stretches = out.chunks_mut(stretch * encoder.pixels()).enumerate();
    workers.run(cost(plan), stretches, |state: &mut (_, Summary), (index, out), cancellation| {
        let (buffer, summary) = state;
        for channel in 0..channels {
            let series = windows.read(index * stretch, channel, buffer)?;
            let mut sliding = Channel::new(series.values, series.start, encoder.options(), plan);
            let mut time = index * stretch * hop + window;
            for (frame, pixels) in out.chunks_exact_mut(encoder.pixels()).enumerate() {
                for _ in 0..hop * usize::from(frame > 0) {
                    let value = signal.get([0, channel, time]);
                    if !value.is_finite() {
                        let place = Place { series: None, channel, position: first + time };
                        return Err(refuse_non_finite(value, place));
                    }
                    sliding.slide(value);
                    time += 1;
                }
                cancellation.check()?;
                sliding.summarise::<P>(encoder.options(), summary)?;
                encoder.draw(summary, &mut pixels[channel * width..][..width], cancellation)?;
            }
        }
        Ok(())
    })
}
