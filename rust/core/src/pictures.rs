//! Images as lossless PNG files.

use std::path::PathBuf;

use png::{ColorType, Compression, Encoder, EncodingError};

use crate::error::ensure;
use crate::{Error, Result, Workers};

/// Writes `pixels`, of shape (pictures, planes, side, side), one picture to each of `paths`.
///
/// Three planes are red, green and blue. One is grey, or indexes a `palette` of 256 RGB triples.
pub fn write_pngs(
    pixels: &[u8],
    side: usize,
    palette: Option<&[u8]>,
    paths: &[PathBuf],
    workers: &Workers,
) -> Result<()> {
    let (area, each) = (side * side, pixels.len() / paths.len().max(1));
    ensure!(
        area > 0
            && each * paths.len() == pixels.len()
            && (each == area || (each == 3 * area && palette.is_none())),
        "each path needs a picture of one plane, or of three without a palette"
    );
    let cost = 5 * pixels.len() + 30_000 * paths.len();
    workers.run(cost, pixels.chunks_exact(each).zip(paths), |(mixed, file), (picture, path), _| {
        let failure = |error: &dyn std::fmt::Display| {
            Error::Write(format!("cannot write {}: {error}", path.display()))
        };
        let (colours, samples) = match palette {
            _ if each > area => (ColorType::Rgb, interleave(picture, mixed)),
            Some(_) => (ColorType::Indexed, picture),
            None => (ColorType::Grayscale, picture),
        };
        compress(samples, side as u32, colours, palette, file).map_err(|error| failure(&error))?;
        std::fs::write(path, &*file).map_err(|error| failure(&error))
    })
}

fn interleave<'a>(planes: &[u8], mixed: &'a mut Vec<[u8; 3]>) -> &'a [u8] {
    let (red, rest) = planes.split_at(planes.len() / 3);
    let (green, blue) = rest.split_at(red.len());
    mixed.clear();
    mixed.extend(red.iter().zip(green).zip(blue).map(|((&r, &g), &b)| [r, g, b]));
    mixed.as_flattened()
}

fn compress(
    samples: &[u8],
    side: u32,
    colours: ColorType,
    palette: Option<&[u8]>,
    file: &mut Vec<u8>,
) -> std::result::Result<(), EncodingError> {
    file.clear();
    let mut encoder = Encoder::new(file, side, side);
    encoder.set_color(colours);
    encoder.set_compression(Compression::Fast);
    if let Some(palette) = palette {
        encoder.set_palette(palette);
    }
    let mut writer = encoder.write_header()?;
    writer.write_image_data(samples)?;
    writer.finish()
}
