//! The summary of one channel's window, brought up to date from that of an earlier window.

use std::ops::Range;

use super::edges::MovingBins;
use super::extremes::Extremes;
use super::maintenance::Maintenance;
use super::sums::MovingSums;
use crate::Result;
use crate::error::Place;
use crate::fields::summary::Summary;
use crate::fields::{Field, Options, Pixel};
use crate::series::counts::{Counter, Counts};
use crate::series::means::Means;
use crate::series::segments::Segments;
use crate::series::{Binning, Extent, Samples, Series};
use crate::workers::Cancellation;

/// A full window of one channel, whose values are all finite.
#[derive(Clone, Copy)]
pub(super) struct Window<'a> {
    pub values: &'a [f64],
    /// The place of the oldest value in the signal.
    pub start: Place,
}

impl<'a> Window<'a> {
    pub fn new(values: &'a [f64], channel: usize, position: usize) -> Self {
        Window { values, start: Place { series: None, channel, position } }
    }
}

/// A cache: what was worked out for the last window of one channel of one signal.
///
/// Its parts are taken out while they change, so an error or a panic leaves it empty, never wrong.
#[derive(Default)]
pub(super) struct MovingSummary(Option<Box<Parts>>);

impl MovingSummary {
    /// Sets `summary` to that of `window`, for drawing as `P`.
    pub fn summarise<P: Pixel>(
        &mut self,
        window: Window,
        options: &Options,
        maintenance: &Maintenance,
        summary: &mut Summary,
    ) -> Result<()> {
        let Window { values, start } = window;
        let cancellation = Cancellation::unchecked();
        if !maintenance.is_incremental() {
            let series = Series { values, extent: Extent::of(values).unwrap_or_default(), start };
            return summary.compute::<P>(options, &series, &cancellation);
        }
        let parts = self.catch_up(window, options, maintenance)?;
        let series = Series { values, extent: parts.extremes.extent(), start };
        summary.compute::<P>(options, &Maintained { series, parts }, &cancellation)
    }

    /// Slides the parts on to `window`, or starts them again there if that is cheaper.
    fn catch_up(
        &mut self,
        window: Window,
        options: &Options,
        maintenance: &Maintenance,
    ) -> Result<&Parts> {
        let Window { values, start } = window;
        if let Some(mut parts) = self.0.take()
            && let Some(steps) = start.position.checked_sub(parts.position)
            && steps <= values.len()
            && steps * maintenance.sample_cost <= maintenance.start_cost
        {
            for &value in &values[values.len() - steps..] {
                parts.slide(value)?;
            }
            return Ok(self.0.insert(parts));
        }
        Ok(self.0.insert(Box::new(Parts::new(window, options, maintenance)?)))
    }
}

struct Parts {
    /// The position in the signal of the oldest value.
    position: usize,
    extremes: Extremes,
    sums: Option<MovingSums>,
    /// A fixed scale's limits, and the sums of the values clipped to them.
    clipped_sums: Option<(Extent, MovingSums)>,
    bins: Option<MovingBins>,
}

impl Parts {
    fn new(window: Window, options: &Options, maintenance: &Maintenance) -> Result<Parts> {
        let Window { values, start } = window;
        let mut segments = Segments::default();
        segments.cut(values.len(), options.size, false)?;
        let mut parts = Parts {
            position: start.position,
            extremes: Extremes::new(values)?,
            sums: None,
            clipped_sums: None,
            bins: None,
        };
        if maintenance.sums {
            let shortest = segments.ranges().iter().map(|range| range.len()).min().unwrap_or(1);
            let limits = options.limits(start.channel).filter(|_| options.has_gaf());
            if let Some(limits) = limits {
                let clipped = values.iter().map(|x| x.clamp(limits.min, limits.max));
                let sums = MovingSums::new(clipped, shortest, start.position)?;
                parts.clipped_sums = Some((limits, sums));
            }
            if limits.is_none() || options.has(Field::Recurrence) {
                let values = values.iter().copied();
                parts.sums = Some(MovingSums::new(values, shortest, start.position)?);
            }
        }
        if maintenance.bins {
            parts.bins = Some(MovingBins::new(values, &options.binning, start.channel, &segments)?);
        }
        Ok(parts)
    }

    /// Drops the oldest value and adds this one.
    fn slide(&mut self, value: f64) -> Result<()> {
        self.position += 1;
        self.extremes.slide(value)?;
        if let Some(sums) = &mut self.sums {
            sums.slide(value);
        }
        if let Some((limits, sums)) = &mut self.clipped_sums {
            sums.slide(value.clamp(limits.min, limits.max));
        }
        if let Some(bins) = &mut self.bins {
            bins.slide(value)?;
        }
        Ok(())
    }
}

/// A window, and the parts that are up to date for it. The rest is computed afresh.
struct Maintained<'a> {
    series: Series<'a>,
    parts: &'a Parts,
}

impl Samples for Maintained<'_> {
    fn length(&self) -> usize {
        self.series.length()
    }

    fn start(&self) -> Place {
        self.series.start
    }

    fn for_each_piece(
        &self,
        _: Range<usize>,
        _: &Cancellation,
        visit: &mut dyn FnMut(&Series) -> Result<()>,
    ) -> Result<()> {
        visit(&self.series)
    }

    fn reduce(
        &self,
        limits: Option<Extent>,
        segments: &Segments,
        means: &mut Means,
        cancellation: &Cancellation,
    ) -> Result<()> {
        let extent = limits.unwrap_or(self.series.extent);
        let sums = match limits {
            Some(_) => self.parts.clipped_sums.as_ref().map(|(_, sums)| sums),
            None => self.parts.sums.as_ref(),
        };
        match sums {
            // Values that are huge or tiny must be rescaled before they are summed, so start anew.
            Some(sums) if extent.safe_factor() == 1.0 => {
                let sums = segments.ranges().iter().map(|segment| sums.sum(segment.clone()));
                means.adopt(sums, extent, segments)
            }
            _ => self.series.reduce(limits, segments, means, cancellation),
        }
    }

    fn count<'a>(
        &'a self,
        binning: &Binning,
        segments: &Segments,
        counter: &'a mut Counter,
        cancellation: &Cancellation,
    ) -> Result<&'a Counts> {
        match &self.parts.bins {
            Some(bins) => Ok(bins.counts()),
            None => self.series.count(binning, segments, counter, cancellation),
        }
    }
}

#[cfg(test)]
mod tests {
    use ndarray::ArrayView3;
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;
    use crate::Workers;
    use crate::fields::{Encoder, Scaling};
    use crate::series::{Batch, PerChannel};

    fn binnings() -> impl Strategy<Value = Binning> {
        let kinds = |bins| {
            vec![Binning::Quantile(bins), Binning::Uniform(bins), Binning::normal(bins).unwrap()]
        };
        (2..10_usize).prop_flat_map(move |bins| select(kinds(bins)))
    }

    fn scalings() -> impl Strategy<Value = Scaling> {
        let fixed = Scaling::Fixed(PerChannel::all((-0.5, 2.0)));
        select(vec![Scaling::Reduced, Scaling::Series, fixed])
    }

    /// Maintenance is forced, so that small windows exercise what large ones would use.
    fn check_frames(signal: &[f64], length: usize, size: usize, how: (Binning, Scaling)) {
        let (binning, scaling) = how;
        let fields = vec![Field::Gasf, Field::Mtf, Field::Recurrence];
        let options = Options { fields, binning, scaling, ..Options::new(size.min(length)) };
        let sums = options.size < length;
        let maintenance = Maintenance { sums, bins: true, ..Maintenance::default() };
        let encoder = Encoder::new(options.clone(), 1).unwrap();
        let mut moving = MovingSummary::default();
        let mut summary = Summary::default();
        let mut slid = vec![0.0; encoder.pixels()];
        let mut afresh = slid.clone();
        for (position, values) in signal.windows(length).enumerate() {
            let window = Window::new(values, 0, position);
            moving.summarise::<f64>(window, &options, &maintenance, &mut summary).unwrap();
            encoder.draw(&summary, &mut slid, &Cancellation::unchecked()).unwrap();
            let series = ArrayView3::from_shape((1, 1, length), values).unwrap();
            encoder.encode(&Batch::new(series).unwrap(), &mut afresh, &Workers::default()).unwrap();
            for (a, b) in slid.iter().zip(&afresh) {
                assert!(f64::abs(a - b) <= 1e-9 * b.abs().max(1.0), "{a} against {b}");
            }
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn maintained_frames_equal_batch_frames(
            signal in crate::testing::awkward_series(300..400),
            window in 2..120_usize,
            size in 1..20_usize,
            how in (binnings(), scalings()),
        ) {
            check_frames(&signal, window, size, how);
        }
    }
}
