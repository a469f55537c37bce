//! Every window of a recorded signal.

use super::maintenance::Maintenance;
use super::moving_summary::{MovingSummary, Window};
use super::sliding::Cut;
use crate::error::ensure;
use crate::fields::summary::Summary;
use crate::fields::{Encoder, Pixel};
use crate::series::{Batch, Values};
use crate::workers::Cancellation;
use crate::{Result, Workers};

/// A run of frames does at least this many times the work of starting it, so starts cost 2%.
const WORK_PER_START: usize = 50;

/// More runs than threads balance the load, and little is gained past this many a thread.
const MOST_RUNS_PER_THREAD: usize = 16;

/// A run reads on by about this many samples at a time, or by a window if that is more, so that
/// a signal that must be converted is never copied whole.
const SAMPLES_PER_READ: usize = 1 << 15;

/// Encodes the windows of `signal`, of shape (1, channels, time), into `out`, of shape (frames,
/// planes, side, side). Errors count time from `first`.
///
/// Each thread slides through its own runs of frames, unless the hop is so long that encoding
/// afresh is cheaper.
pub fn encode_windows<P: Pixel>(
    encoder: &Encoder,
    signal: Values,
    cut: Cut,
    first: usize,
    out: &mut [P],
    workers: &Workers,
) -> Result<()> {
    ensure!(!encoder.options().joint, "a joint recurrence plot cannot be streamed");
    let windows = Batch::windows(signal, cut.window, cut.hop)?.starting_at(first);
    encoder.check_shapes(&windows, out.len(), encoder.pixels())?;
    let frames = windows.count();
    let channels = encoder.channels();
    let cost_with = |way: Maintenance| way.cost(frames * cut.hop, frames).saturating_mul(channels);
    let threads = workers.threads_for(cost_with(Maintenance::cheapest(encoder, cut, frames)));
    let maintenance = Maintenance::cheapest(encoder, cut, frames / threads);
    if frames == 0 || !maintenance.is_incremental() {
        return encoder.encode(&windows, out, workers);
    }

    let cost = cost_with(maintenance);
    let affordable = cost / (WORK_PER_START * maintenance.start_cost * channels * threads);
    let run_length = frames.div_ceil(threads * affordable.clamp(1, MOST_RUNS_PER_THREAD));
    let runs = out.chunks_mut(run_length * encoder.pixels()).enumerate();
    let job = Job { encoder, signal, cut, first, maintenance };
    workers.run(cost, runs, |scratch, (run, out), cancellation| {
        (0..channels).try_for_each(|channel| {
            job.draw_run(run * run_length, channel, out, scratch, cancellation)
        })
    })
}

/// What all the runs of one call share.
struct Job<'a, 'signal> {
    encoder: &'a Encoder,
    signal: Values<'signal>,
    cut: Cut,
    first: usize,
    maintenance: Maintenance,
}

/// One thread's working memory.
#[derive(Default)]
struct Scratch {
    samples: Vec<f64>,
    summary: Summary,
}

impl Job<'_, '_> {
    /// Draws one channel's planes of the frames that `out` holds, the first being `first_frame`.
    fn draw_run<P: Pixel>(
        &self,
        first_frame: usize,
        channel: usize,
        out: &mut [P],
        Scratch { samples, summary }: &mut Scratch,
        cancellation: &Cancellation,
    ) -> Result<()> {
        let Job { encoder, signal, cut, first, maintenance } = *self;
        let frame_size = encoder.pixels();
        let channel_size = frame_size / encoder.channels();
        let frames_per_read = SAMPLES_PER_READ.max(cut.window).div_ceil(cut.hop);
        let mut moving = MovingSummary::default();
        for (read, out) in out.chunks_mut(frames_per_read * frame_size).enumerate() {
            let span = cut.span(out.len() / frame_size);
            let stretches = Batch::windows(signal, span, cut.hop)?.starting_at(first);
            let stretch = stretches.read(first_frame + read * frames_per_read, channel, samples)?;
            for (index, frame) in out.chunks_exact_mut(frame_size).enumerate() {
                cancellation.check()?;
                let offset = index * cut.hop;
                let values = &stretch.values[offset..][..cut.window];
                let window = Window::new(values, channel, stretch.start.position + offset);
                moving.summarise::<P>(window, encoder.options(), &maintenance, summary)?;
                let planes = &mut frame[channel * channel_size..][..channel_size];
                encoder.draw(summary, planes, cancellation)?;
            }
        }
        Ok(())
    }
}
