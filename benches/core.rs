//! The core's hot paths, without Python.

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use gramfield_core::features::{
    self, Aspect, Band, Draws, FIELDS, FILTERS, FilterBank, Input, Source, TAPS,
};
use gramfield_core::fields::{Encoder, Field, Options, Scaling};
use gramfield_core::series::{Batch, PerChannel};
use gramfield_core::stream::{Cut, Gaps, Stream, encode_windows};
use gramfield_core::tiled::{Images, Layer, Network};
use gramfield_core::{Result, Workers};
use ndarray::{Array3, Array4, Array6};

/// The number of series, their length and the images' side.
const BATCHES: [(usize, usize, usize); 7] = [
    (1, 256, 64),
    (1000, 128, 128),
    (10_000, 96, 48),
    (2000, 512, 64),
    (200, 4096, 128),
    (100_000, 7, 7),
    (1, 10_000_000, 224),
];

/// The side of a stream's frames.
const SIDE: usize = 64;

/// Uniform noise in [−1, 1), from Knuth's linear congruential multiplier.
fn noise() -> impl FnMut() -> f64 {
    let mut state = 1_u64;
    move || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 11) as f64 / (1_u64 << 52) as f64 - 1.0
    }
}

fn walks(count: usize, length: usize) -> Array3<f64> {
    let mut step = noise();
    let mut level = 0.0;
    Array3::from_shape_simple_fn((count, 1, length), || {
        level += step();
        level
    })
}

fn encoder(field: Field, size: usize) -> Result<Encoder> {
    Encoder::new(Options { fields: vec![field], ..Options::new(size) }, 1)
}

fn batches(criterion: &mut Criterion) -> Result<()> {
    let mut group = criterion.benchmark_group("batch");
    for (count, length, size) in BATCHES {
        let series = walks(count, length);
        let batch = Batch::new(series.view())?;
        let mut out = vec![0.0_f64; count * size * size];
        group.throughput(Throughput::Elements(out.len() as u64));
        for field in [Field::Gasf, Field::Gadf, Field::Mtf, Field::Recurrence] {
            let encoder = encoder(field, size)?;
            group.bench_function(format!("{field:?}/{count}x{length}to{size}"), |bencher| {
                bencher.iter(|| encoder.encode(&batch, black_box(&mut out), &Workers::default()));
            });
        }
    }
    Ok(())
}

/// A stream whose window is full, and endless samples to push to it.
fn full_stream(
    encoder: Encoder,
    window: usize,
) -> Result<(Stream<f64>, impl Iterator<Item = f64>)> {
    let mut stream = Stream::new(encoder, Cut::new(window, 1)?, Gaps::Raise)?;
    let signal: Vec<_> = walks(1, 1 << 18).into_iter().collect();
    let mut samples = signal.into_iter().cycle();
    for sample in samples.by_ref().take(window) {
        stream.push(&[sample])?;
    }
    Ok((stream, samples))
}

fn live_frames(criterion: &mut Criterion) -> Result<()> {
    let mut group = criterion.benchmark_group("push_and_image");
    let workers = Workers::default();
    let mut out = vec![0.0; SIDE * SIDE];
    for field in [Field::Gasf, Field::Mtf] {
        for window in [64, 1024, 65_536] {
            let (mut stream, mut samples) = full_stream(encoder(field, SIDE)?, window)?;
            group.bench_function(format!("{field:?}/{window}"), |bencher| {
                bencher.iter(|| {
                    stream.push(samples.next().as_slice())?;
                    stream.image(&mut out, &workers)
                });
            });
        }
    }
    Ok(())
}

fn live_views(criterion: &mut Criterion) -> Result<()> {
    let window = 1024;
    let scaling = Scaling::Fixed(PerChannel::all((-500.0, 500.0)));
    let options = Options { fields: vec![Field::Gasf], scaling, ..Options::new(window) };
    let (mut stream, mut samples) = full_stream(Encoder::new(options, 1)?, window)?;
    let mut buffer = vec![0.0; stream.view_layout().capacity];
    criterion.bench_function("push_and_view/Gasf/1024", |bencher| {
        bencher.iter(|| {
            stream.push(samples.next().as_slice())?;
            stream.view(&mut buffer)
        });
    });
    Ok(())
}

fn recorded_windows(criterion: &mut Criterion) -> Result<()> {
    let frames = 2000;
    let window = 4096;
    let cut = Cut::new(window, 1)?;
    let signal = walks(1, window + frames - 1);
    let workers = Workers::default();
    let mut out = vec![0.0_f64; frames * SIDE * SIDE];
    for field in [Field::Gasf, Field::Mtf] {
        let encoder = encoder(field, SIDE)?;
        criterion.bench_function(&format!("encode_windows/{field:?}/4096"), |bencher| {
            bencher.iter(|| {
                encode_windows(&encoder, signal.view().into(), cut, 0, &mut out, &workers)
            });
        });
    }
    Ok(())
}

/// The two layers of the paper's network.
fn tica(criterion: &mut Criterion) -> Result<()> {
    let workers = Workers::default();
    let mut random = noise();
    for (channels, side, filter) in [(2, 48, 8), (6, 41, 3)] {
        let images = Array4::from_shape_simple_fn((256, channels, side, side), || random() as f32);
        let weights =
            Array6::from_shape_simple_fn((6, 2, 2, channels, filter, filter), || random() as f32);
        let network = Network::new(vec![Layer::orthonormal(weights.view())?])?;
        criterion.bench_function(&format!("tica/{filter}x{filter}"), |bencher| {
            bencher.iter(|| network.objective(Images::F32(images.view()), &workers));
        });
    }
    Ok(())
}

fn field_features(criterion: &mut Criterion) -> Result<()> {
    let workers = Workers::default();
    let series = walks(100, 300);
    let batch = Batch::new(series.view())?;
    let input = Input::samples(vec![Source::raw(0)]);
    let aspect = Aspect::Change;
    let band =
        |dilation| Band { signals: [0, 0], aspect, dilation, lag: 4, stride: 1, fewest_times: 1 };
    let bands: Vec<_> = (1..=32).map(band).collect();
    let filters = bands.len() * FIELDS * FILTERS;
    let mut random = noise();
    let weights: Vec<_> = (0..filters * TAPS).map(|_| random() as f32).collect();
    let draws = Draws { margins: &vec![0.0; bands.len()], quantiles: &vec![0.5; filters] };
    let (limits, biases) = features::learn(&input, &bands, &weights, draws, &batch, &workers)?;
    let bank = FilterBank::new(&input, &bands, &weights, &limits, &biases)?;
    let mut out = vec![0.0; batch.count() * bank.features()];
    criterion.bench_function("features/100x300", |bencher| {
        bencher.iter(|| bank.transform(&batch, &mut out, &workers));
    });
    Ok(())
}

fn everything(criterion: &mut Criterion) {
    for group in [batches, live_frames, live_views, recorded_windows, tica, field_features] {
        group(criterion).expect("the benchmarks' options are valid");
    }
}

criterion_group!(benches, everything);
criterion_main!(benches);
