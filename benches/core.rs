//! The core's hot paths, without Python.

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use gramfield_core::features::{self, Band, FilterBank, View};
use gramfield_core::fields::{Encoder, Field, Options, Scaling};
use gramfield_core::series::{Batch, PerChannel};
use gramfield_core::stream::{Stream, encode_windows};
use gramfield_core::tiled::{Images, Layer, Network};
use gramfield_core::{Result, Workers};
use ndarray::{Array3, Array4, Array6};

fn noise() -> impl FnMut() -> f64 {
    let mut state = 1_u64;
    move || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 11) as f64 / (1_u64 << 52) as f64 - 1.0
    }
}

fn walks(count: usize, length: usize) -> Array3<f64> {
    let (mut step, mut level) = (noise(), 0.0);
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
    for field in [Field::Gasf, Field::Gadf, Field::Mtf, Field::Recurrence] {
        for (count, length, size) in
            [(1, 256, 64), (1000, 128, 128), (2000, 512, 64), (200, 4096, 128)]
        {
            let (series, encoder) = (walks(count, length), encoder(field, size)?);
            let (batch, mut out) = (Batch::new(series.view())?, vec![0.0_f64; count * size * size]);
            group.throughput(Throughput::Elements(out.len() as u64));
            group.bench_function(format!("{field:?}/{count}x{length}to{size}"), |bencher| {
                bencher.iter(|| encoder.encode(&batch, black_box(&mut out), &Workers::default()));
            });
        }
    }
    Ok(())
}

fn streams(criterion: &mut Criterion) -> Result<()> {
    let (mut group, workers) = (criterion.benchmark_group("stream"), Workers::default());
    let signal = walks(1, 1 << 18);
    for field in [Field::Gasf, Field::Mtf] {
        for window in [64, 1024, 65_536] {
            let mut stream = Stream::<f64>::new(encoder(field, 64)?, window, 1, false)?;
            let (mut samples, mut out) = (signal.iter().copied().cycle(), vec![0.0; 64 * 64]);
            samples
                .by_ref()
                .take(window)
                .try_for_each(|sample| stream.push(&[sample]).map(drop))?;
            group.bench_function(format!("{field:?}/push_and_image/{window}"), |bencher| {
                bencher.iter(|| {
                    stream.push(samples.next().as_slice()).and(stream.image(&mut out, &workers))
                });
            });
        }
        let (signal, encoder) = (walks(1, 4096 + 1999), encoder(field, 64)?);
        let mut out = vec![0.0_f64; 2000 * 64 * 64];
        group.bench_function(format!("{field:?}/encode_windows/4096"), |bencher| {
            bencher.iter(|| {
                encode_windows(&encoder, signal.view().into(), (4096, 1), 0, &mut out, &workers)
            });
        });
    }
    let scaling = Scaling::Fixed(PerChannel::all((-500.0, 500.0)));
    let fixed =
        Encoder::new(Options { fields: vec![Field::Gasf], scaling, ..Options::new(1024) }, 1)?;
    let (mut stream, mut samples) =
        (Stream::<f64>::new(fixed, 1024, 1, false)?, signal.iter().copied().cycle());
    samples.by_ref().take(1024).try_for_each(|sample| stream.push(&[sample]).map(drop))?;
    let mut buffer = vec![0.0; stream.view_layout().capacity];
    group.bench_function("Gasf/push_and_view/1024", |bencher| {
        bencher.iter(|| stream.push(samples.next().as_slice()).and(stream.view(&mut buffer)));
    });
    Ok(())
}

fn learning(criterion: &mut Criterion) -> Result<()> {
    let (mut group, workers, mut random) =
        (criterion.benchmark_group("learning"), Workers::default(), noise());
    for (channels, side, field) in [(2, 48, 8), (6, 41, 3)] {
        let images = Array4::from_shape_simple_fn((256, channels, side, side), || random() as f32);
        let weights =
            Array6::from_shape_simple_fn((6, 2, 2, channels, field, field), || random() as f32);
        let network = Network::new(vec![Layer::orthonormal(weights)?])?;
        group.bench_function(format!("tica/{field}x{field}"), |bencher| {
            bencher.iter(|| network.objective(Images::F32(images.view()), &workers));
        });
    }
    let series = walks(100, 300);
    let batch = Batch::new(series.view())?;
    let bands: Vec<_> = (1..=32)
        .map(|dilation| Band { channels: [0, 0], view: View::Change, dilation, lag: 4 })
        .collect();
    let count = bands.len() * features::FIELDS * features::TAPS * features::FILTERS;
    let weights: Vec<_> = (0..count).map(|_| random() as f32).collect();
    let mut bank = FilterBank::new(bands, &weights)?;
    bank.learn(&batch, &vec![0.5; count / features::TAPS], &workers)?;
    let mut out = vec![0.0; batch.count() * bank.features()];
    group.bench_function("features/100x300", |bencher| {
        bencher.iter(|| bank.transform(&batch, &mut out, &workers))
    });
    Ok(())
}

fn everything(criterion: &mut Criterion) {
    for group in [batches, streams, learning] {
        group(criterion).expect("the benchmarks' options are valid");
    }
}

criterion_group!(benches, everything);
criterion_main!(benches);
