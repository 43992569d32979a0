//! Builds input files, including forms that no encoder at hand will write.

use std::collections::BTreeMap;
use std::io::Cursor;

use image::{ExtendedColorType, ImageFormat};
use warpline::ndarray::{Array3, ArrayRef, ArrayView3, Axis, Dimension, s};

/// A .npy with this header, which is not padded, and this data.
pub fn raw_npy(version: u8, header: &str, data: &[u8]) -> Vec<u8> {
    let length = (header.len() as u32 + 1).to_le_bytes();
    let length = &length[..if version == 1 { 2 } else { 4 }];
    let parts: [&[u8]; _] = [b"\x93NUMPY", &[version, 0], length, header.as_bytes(), b"\n", data];
    parts.concat()
}

/// A .npy in C order, as NumPy writes it.
pub fn npy(descr: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': {shape}, }}");
    raw_npy(1, &format!("{header:117}"), data)
}

/// A .npy of these numbers, in C order.
pub fn npy_of(descr: &str, shape: &str, values: &[f64]) -> Vec<u8> {
    npy(descr, shape, &encode(descr, values.iter().copied()))
}

/// A .npy of this array, which has at least two axes.
pub fn npy_of_array(
    descr: &str,
    array: &ArrayRef<impl Copy + Into<f64>, impl Dimension>,
) -> Vec<u8> {
    let shape = format!("{:?}", array.shape()).replace('[', "(").replace(']', ")");
    npy(descr, &shape, &encode(descr, array.iter().map(|&value| value.into())))
}

/// Numbers in the byte order and type of a NumPy `descr` such as `>i4`.
pub fn encode(descr: &str, values: impl IntoIterator<Item = f64>) -> Vec<u8> {
    let encode_one = |value: f64| {
        let mut bytes = match &descr[1..] {
            "f2" => half::f16::from_f64(value).to_le_bytes().to_vec(),
            "f4" => (value as f32).to_le_bytes().to_vec(),
            "f8" => value.to_le_bytes().to_vec(),
            _ => (value as i128).to_le_bytes()[..descr[2..].parse().unwrap()].to_vec(),
        };
        if descr.starts_with('>') {
            bytes.reverse();
        }
        bytes
    };
    values.into_iter().flat_map(encode_one).collect()
}

/// Rows of big-endian samples, each row padded to whole bytes, as PNG, PNM and TIFF have them.
pub fn pack(image: ArrayView3<'_, u16>, bits: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    for row in image.outer_iter() {
        let digits = |&sample: &u16| (0..bits).rev().map(move |bit| (sample >> bit) as u8 & 1);
        let digits: Vec<u8> = row.iter().flat_map(digits).collect();
        bytes.extend(digits.chunks(8).map(|digits| {
            digits.iter().fold(0, |byte, digit| byte << 1 | digit) << (8 - digits.len())
        }));
    }
    bytes
}

/// An 8-bit picture from `image`'s encoders.
pub fn picture(format: ImageFormat, image: &Array3<u16>) -> Vec<u8> {
    use ExtendedColorType::{L8, La8, Rgb8, Rgba8};
    let (height, width, channels) = image.dim();
    let mut file = Cursor::new(Vec::new());
    let (samples, colour) = (pack(image.view(), 8), [L8, La8, Rgb8, Rgba8][channels - 1]);
    let (width, height) = (width as u32, height as u32);
    image::write_buffer_with_format(&mut file, &samples, width, height, colour, format).unwrap();
    file.into_inner()
}

/// A PNG, with `exif` after its pixels. A palette makes the one channel its indices.
pub fn png(image: &Array3<u16>, bits: u8, palette: Option<&[u8]>, exif: Option<&[u8]>) -> Vec<u8> {
    use png::ColorType::{Grayscale, GrayscaleAlpha, Indexed, Rgb, Rgba};
    let (height, width, channels) = image.dim();
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width as u32, height as u32);
    encoder.set_depth(png::BitDepth::from_u8(bits).unwrap());
    encoder.set_color([Grayscale, GrayscaleAlpha, Rgb, Rgba][channels - 1]);
    if let Some(palette) = palette {
        encoder.set_color(Indexed);
        encoder.set_palette(palette);
    }
    let mut writer = encoder.write_header().unwrap();
    let samples = pack(image.view(), bits.into());
    writer.write_image_data(&samples).unwrap();
    if let Some(exif) = exif {
        writer.write_chunk(png::chunk::eXIf, exif).unwrap();
    }
    writer.finish().unwrap();
    file
}

/// An 8-bit grey PNG that claims a size and holds this zlib stream.
pub fn png_of_stream(width: u32, height: u32, interlaced: bool, stream: &[u8]) -> Vec<u8> {
    let mut info = png::Info::with_size(width, height);
    info.interlaced = interlaced;
    let mut file = Vec::new();
    let encoder = png::Encoder::with_info(&mut file, info).unwrap();
    let mut writer = encoder.write_header().unwrap();
    writer.write_chunk(png::chunk::IDAT, stream).unwrap();
    writer.finish().unwrap();
    file
}

/// An EXIF block that holds only an orientation.
pub fn exif(orientation: u8) -> Vec<u8> {
    let entry = [0x01, 0x12, 0, 3, 0, 0, 0, 1, 0, orientation, 0, 0];
    [&b"MM\0\x2a\0\0\0\x08\0\x01"[..], &entry, &[0; 4]].concat()
}

/// An uncompressed big-endian TIFF.
#[derive(Clone, Copy, Default)]
pub struct Tiff<'a> {
    pub bits: usize,
    pub photometric: u16,
    pub planar: bool,
    /// Whether it has tiles of 16×16 rather than strips of five rows.
    pub tiled: bool,
    /// Further tags, which replace any of the same number.
    pub tags: &'a [(u16, &'a [u16])],
}

impl Tiff<'_> {
    pub fn encode(self, image: &Array3<u16>) -> Vec<u8> {
        let (height, width, samples) = image.dim();
        let mut file = b"MM\0\x2a\0\0\0\0".to_vec();
        let (mut offsets, mut sizes) = (Vec::new(), Vec::new());
        for plane in image.axis_chunks_iter(Axis(2), if self.planar { 1 } else { samples }) {
            for chunk in self.chunks(plane) {
                offsets.push(u16::try_from(file.len()).unwrap());
                sizes.push(chunk.len() as u16);
                file.extend(chunk);
            }
        }

        let mut tags = BTreeMap::from([
            (256, vec![width as u16]),
            (257, vec![height as u16]),
            (258, vec![self.bits as u16; samples]),
            (262, vec![self.photometric]),
            (277, vec![samples as u16]),
            (284, vec![1 + u16::from(self.planar)]),
        ]);
        if self.tiled {
            tags.extend([(322, vec![16]), (323, vec![16])]);
            tags.extend([(324, offsets), (325, sizes)]);
        } else {
            tags.extend([(273, offsets), (278, vec![5]), (279, sizes)]);
        }
        tags.extend(self.tags.iter().map(|&(tag, all)| (tag, all.to_vec())));

        let mut directory = (tags.len() as u16).to_be_bytes().to_vec();
        for (tag, values) in tags {
            const SHORT: u16 = 3;
            let header = [tag, SHORT, 0, values.len() as u16];
            directory.extend(header.map(u16::to_be_bytes).as_flattened());
            let mut bytes: Vec<u8> = values.into_iter().flat_map(u16::to_be_bytes).collect();
            if bytes.len() > 4 {
                directory.extend((file.len() as u32).to_be_bytes());
                file.extend(bytes);
            } else {
                bytes.resize(4, 0);
                directory.extend(bytes);
            }
        }
        let directory_at = file.len() as u32;
        file[4..8].copy_from_slice(&directory_at.to_be_bytes());
        [file, directory, vec![0; 4]].concat()
    }

    fn chunks(self, plane: ArrayView3<'_, u16>) -> Vec<Vec<u8>> {
        if !self.tiled {
            let strips = plane.axis_chunks_iter(Axis(0), 5);
            return strips.map(|strip| pack(strip, self.bits)).collect();
        }
        let (height, width, samples) = plane.dim();
        let whole_tiles = |side: usize| side.next_multiple_of(16);
        let mut padded = Array3::zeros((whole_tiles(height), whole_tiles(width), samples));
        padded.slice_mut(s![..height, ..width, ..]).assign(&plane);
        let tiles = padded.exact_chunks((16, 16, samples)).into_iter();
        tiles.map(|tile| pack(tile, self.bits)).collect()
    }
}

/// A .npy of `c8` or `c16`, from each real part and then its imaginary one.
pub fn complex_npy(descr: &str, shape: &str, parts: &[f64]) -> Vec<u8> {
    let header = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': {shape}}}");
    let part = descr.replace("c8", "f4").replace("c16", "f8");
    raw_npy(1, &header, &encode(&part, parts.iter().copied()))
}
