//! One channel's full window, and whatever of its summary is being maintained.

use super::edges::MovingBins;
use super::extremes::Extremes;
use super::plan::Plan;
use super::sums::MovingSums;
use crate::Result;
use crate::error::Place;
use crate::fields::summary::{Known, Summary};
use crate::fields::{Field, Options, Pixel};
use crate::series::segments::Segments;
use crate::series::{Extent, Series};
use crate::workers::Cancellation;

pub(super) struct Channel {
    /// The ring, twice over, so that the window is always one slice.
    doubled: Vec<f64>,
    oldest: usize,
    /// The place of the oldest sample in the signal.
    start: Place,
    extremes: Option<Extremes>,
    sums: Option<MovingSums>,
    clipped_sums: Option<(Extent, MovingSums)>,
    bins: Option<MovingBins>,
}

impl Channel {
    pub fn new(values: &[f64], start: Place, options: &Options, plan: Plan) -> Channel {
        let mut segments = Segments::default();
        segments.cut(values.len(), options.size, false);
        let span = segments.ranges().iter().map(|range| range.len()).min().unwrap_or(1);
        let sums_within = |Extent { min, max }| {
            MovingSums::new(values.iter().map(|x| x.clamp(min, max)), span, start.position as u64)
        };
        let limits = options.limits(start.channel).filter(|_| options.has_gaf());
        let needs_unclipped = limits.is_none() || options.has(Field::Recurrence);
        Channel {
            doubled: values.repeat(2),
            oldest: 0,
            start,
            extremes: plan.is_incremental().then(|| Extremes::new(values)),
            sums: (plan.sums && needs_unclipped)
                .then(|| sums_within(Extent { min: f64::MIN, max: f64::MAX })),
            clipped_sums: limits.filter(|_| plan.sums).map(|limits| (limits, sums_within(limits))),
            bins: plan
                .bins
                .then(|| MovingBins::new(values, &options.binning, start.channel, &segments)),
        }
    }

    pub fn values(&self) -> &[f64] {
        &self.doubled[self.oldest..][..self.doubled.len() / 2]
    }

    /// Replaces the oldest sample with a finite value.
    pub fn slide(&mut self, value: f64) {
        let window = self.doubled.len() / 2;
        (self.doubled[self.oldest], self.doubled[self.oldest + window]) = (value, value);
        self.oldest = super::wrap(self.oldest + 1, window);
        self.start.position += 1;
        if let Some(extremes) = &mut self.extremes {
            extremes.slide(value);
        }
        if let Some(sums) = &mut self.sums {
            sums.slide(value);
        }
        if let Some((limits, sums)) = &mut self.clipped_sums {
            sums.slide(value.clamp(limits.min, limits.max));
        }
        if let Some(bins) = &mut self.bins {
            bins.slide(value);
        }
    }

    pub fn summarise<P: Pixel>(&self, options: &Options, summary: &mut Summary) -> Result<()> {
        let values = self.values();
        let extent = match &self.extremes {
            Some(extremes) => extremes.extent(),
            None => Extent::of(values).unwrap_or_default(),
        };
        let known = Known {
            sums: self.sums.as_ref(),
            clipped_sums: self.clipped_sums.as_ref().map(|(_, sums)| sums),
            counts: self.bins.as_ref().map(MovingBins::counts),
        };
        let series = Series { values, extent, start: self.start };
        summary.set::<P>(options, &series, 1, known, &Cancellation::unchecked())
    }
}

#[cfg(test)]
mod tests {
    use ndarray::ArrayView3;
    use proptest::prelude::*;

    use super::*;
    use crate::Workers;
    use crate::fields::{Encoder, Scaling};
    use crate::series::{Batch, Binning, PerChannel};

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        /// The plan is forced, so that small windows exercise what large ones would use.
        #[test]
        fn maintained_frames_equal_batch_frames(
            signal in crate::testing::awkward_series(300..400),
            window in 2..120_usize,
            size in 1..20_usize,
            bins in 2..10_usize,
            (binning, scaling) in (0..3_usize, 0..3_usize),
        ) {
            let options = Options {
                fields: vec![Field::Gasf, Field::Mtf, Field::Recurrence],
                binning: [Binning::Quantile(bins), Binning::Uniform(bins), Binning::normal(bins)?][binning].clone(),
                scaling: [Scaling::Reduced, Scaling::Series, Scaling::Fixed(PerChannel::all((-0.5, 2.0)))][scaling].clone(),
                ..Options::new(size.min(window))
            };
            let plan = Plan { sums: options.size < window, bins: true, ..Plan::default() };
            let start = Place { series: None, channel: 0, position: 0 };
            let mut channel = Channel::new(&signal[..window], start, &options, plan);
            let encoder = Encoder::new(options.clone(), 1)?;
            let (mut slid, mut afresh) = (vec![0.0; encoder.pixels()], vec![0.0; encoder.pixels()]);
            let mut summary = Summary::default();
            for values in signal.windows(window).skip(1) {
                channel.slide(values[window - 1]);
                channel.summarise::<f64>(&options, &mut summary)?;
                encoder.draw(&summary, &mut slid, &Cancellation::unchecked())?;
                let batch = Batch::new(ArrayView3::from_shape((1, 1, window), values)?)?;
                encoder.encode(&batch, &mut afresh, &Workers::default())?;
                for (a, b) in slid.iter().zip(&afresh) {
                    prop_assert!(f64::abs(a - b) <= 1e-9 * b.abs().max(1.0), "{a} against {b}");
                }
            }
        }
    }
}
