//! Images as lossless PNG files, with the planes of each image tiled in one picture.

use std::io::Write;

use png::{ColorType, Compression, Encoder, EncodingError, Filter};

use crate::error::ensure;
use crate::workers::memory::{self, TryGrow};
use crate::{Error, Result, Workers};

/// The measured time to filter and compress one byte, and to set up one picture.
const NANOSECONDS_PER_BYTE: usize = 2;
const NANOSECONDS_PER_PICTURE: usize = 5_000;

/// Compressed data is cut into chunks of this size, each of which adds 12 bytes to the file.
const CHUNK_BYTES: usize = 1 << 15;

/// More than a file needs for its signature, its headers and a palette.
const HEADER_BYTES: usize = 1 << 10;

/// What the planes of an image stand for.
#[derive(Clone, Copy)]
pub enum Colours<'a> {
    /// Each plane is a grey tile.
    Grey,
    /// Each plane is a tile, whose values index 256 triples of red, green and blue.
    Palette(&'a [u8]),
    /// Three planes in a row are the red, green and blue of a tile.
    Rgb,
}

impl Colours<'_> {
    fn planes_per_tile(self) -> usize {
        match self {
            Colours::Grey | Colours::Palette(_) => 1,
            Colours::Rgb => 3,
        }
    }
}

/// A grid of square tiles, filled row by row. Places that are left over hold zeros.
#[derive(Clone, Copy)]
pub struct Tiling<'a> {
    /// The number of planes in an image.
    pub planes: usize,
    /// The side of a plane, in pixels.
    pub side: usize,
    /// The number of tiles in a row of the grid.
    pub columns: usize,
    /// How planes become tiles.
    pub colours: Colours<'a>,
}

/// Returns a PNG file for each image in `pixels`, of shape (images, planes, side, side).
pub fn compress_pngs(pixels: &[u8], tiling: Tiling, workers: &Workers) -> Result<Vec<Vec<u8>>> {
    let image_bytes = tiling.planes * tiling.side * tiling.side;
    ensure!(image_bytes > 0 && tiling.columns > 0, "a picture needs at least one tile");
    ensure!(
        pixels.len().is_multiple_of(image_bytes)
            && tiling.planes.is_multiple_of(tiling.colours.planes_per_tile()),
        "the pixels must be whole images of whole tiles"
    );
    let mut files = memory::filled(Vec::new(), pixels.len() / image_bytes)?;
    let nanoseconds = NANOSECONDS_PER_BYTE * pixels.len() + NANOSECONDS_PER_PICTURE * files.len();
    let tasks = pixels.chunks_exact(image_bytes).zip(&mut files);
    workers.run(nanoseconds, tasks, |buffers, (image, file), _| {
        *file = tiling.compress(image, buffers)?;
        Ok(())
    })?;
    Ok(files)
}

/// A thread's working memory.
#[derive(Default)]
struct Buffers {
    scanline: Vec<u8>,
    file: Vec<u8>,
}

impl Tiling<'_> {
    fn tile_bytes(&self) -> usize {
        self.colours.planes_per_tile() * self.side * self.side
    }

    fn compress(&self, image: &[u8], buffers: &mut Buffers) -> Result<Vec<u8>> {
        let scanline_bytes = self.columns * self.side * self.colours.planes_per_tile();
        let scanlines = image.len().div_ceil(self.columns * self.tile_bytes()) * self.side;
        buffers.scanline.try_resize(scanline_bytes, 0)?;
        buffers.file.clear();
        // The compressor spends at most 12 bits on a byte, and each scanline has one byte more to
        // name its filter. With this room, writing the file allocates nothing that could fail.
        buffers.file.make_room(2 * (scanline_bytes + 1) * scanlines + HEADER_BYTES)?;
        self.encode(image, &mut buffers.scanline, &mut buffers.file).map_err(|error| {
            Error::Invalid(format!("the picture cannot be a PNG file: {error}"))
        })?;
        memory::copied(&buffers.file)
    }

    /// Compresses one scanline at a time, so that the whole picture is never laid out in memory.
    fn encode(
        &self,
        image: &[u8],
        scanline: &mut [u8],
        file: &mut Vec<u8>,
    ) -> std::result::Result<(), EncodingError> {
        let grid_rows = image.chunks(self.columns * self.tile_bytes());
        let pixels_across =
            |tiles: usize| u32::try_from(tiles * self.side).or(Err(EncodingError::LimitsExceeded));
        let width = pixels_across(self.columns)?;
        let height = pixels_across(grid_rows.len())?;
        let mut encoder = Encoder::new(file, width, height);
        encoder.set_compression(Compression::Fast);
        // On fields, trying every filter on each scanline took longer and made no smaller files.
        encoder.set_filter(Filter::Paeth);
        match self.colours {
            Colours::Grey => encoder.set_color(ColorType::Grayscale),
            Colours::Rgb => encoder.set_color(ColorType::Rgb),
            Colours::Palette(palette) => {
                encoder.set_color(ColorType::Indexed);
                encoder.set_palette(palette);
            }
        }
        let mut writer = encoder.write_header()?;
        let mut stream = writer.stream_writer_with_size(CHUNK_BYTES)?;
        for tiles in grid_rows {
            scanline.fill(0);
            for row in 0..self.side {
                self.fill_scanline(tiles, row, scanline);
                stream.write_all(scanline)?;
            }
        }
        stream.finish()?;
        writer.finish()
    }

    /// Lays one row of each of `tiles` side by side.
    fn fill_scanline(&self, tiles: &[u8], row: usize, scanline: &mut [u8]) {
        let side = self.side;
        let places = scanline.chunks_exact_mut(side * self.colours.planes_per_tile());
        for (tile, place) in tiles.chunks_exact(self.tile_bytes()).zip(places) {
            let row_of = |plane: usize| &tile[(plane * side + row) * side..][..side];
            match self.colours {
                Colours::Grey | Colours::Palette(_) => place.copy_from_slice(row_of(0)),
                Colours::Rgb => interleave(row_of(0), row_of(1), row_of(2), place),
            }
        }
    }
}

fn interleave(reds: &[u8], greens: &[u8], blues: &[u8], out: &mut [u8]) {
    let colours = reds.iter().zip(greens).zip(blues);
    for (pixel, ((&red, &green), &blue)) in out.chunks_exact_mut(3).zip(colours) {
        pixel.copy_from_slice(&[red, green, blue]);
    }
}
