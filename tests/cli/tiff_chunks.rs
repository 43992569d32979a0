//! A TIFF's strips and tiles: compressed, predicted, packed or left out.

use std::io::{Cursor, Write};

use flate2::write::ZlibEncoder;
use image::ImageFormat;
use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use tiff::encoder::{DirectoryEncoder, Rational, TiffEncoder, TiffKindStandard};
use tiff::tags::Tag;
use warpline::ndarray::{Array2, Array3, ArrayD, array, s};

use crate::files::{Tiff, pack, picture};
use crate::support::{Sandbox, assert_mentions, grey_of, grey_seen_in, noise, refusal_of};

const NONE: u32 = 1;
const GROUP_4: u32 = 4;
const LZW: u32 = 5;
const JPEG: u32 = 7;
const DEFLATE: u32 = 8;
const PACK_BITS: u32 = 32_773;
const ZSTANDARD: u32 = 50_000;

type Directory<'a, 'b> = DirectoryEncoder<'a, &'b mut Cursor<Vec<u8>>, TiffKindStandard>;

/// A TIFF of square tiles, 8-bit grey unless `more` says otherwise. An empty tile is absent.
fn tiled(
    [height, width, side]: [usize; 3],
    compression: u32,
    tiles: &[Vec<u8>],
    more: impl FnOnce(&mut Directory<'_, '_>),
) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    let mut encoder = TiffEncoder::new(&mut file).unwrap();
    let mut page = encoder.image_directory().unwrap();
    let mut store = |tile: &[u8]| if tile.is_empty() { 0 } else { page.write_data(tile).unwrap() };
    let offsets: Vec<_> = tiles.iter().map(|tile| store(tile) as u32).collect();
    let sizes: Vec<_> = tiles.iter().map(|tile| tile.len() as u32).collect();
    page.write_tag(Tag::TileOffsets, &offsets[..]).unwrap();
    page.write_tag(Tag::TileByteCounts, &sizes[..]).unwrap();
    let sides = [(256, width), (257, height), (322, side), (323, side)];
    set(&mut page, &sides.map(|(tag, side)| (tag, side as u32)));
    set(&mut page, &[(258, 8), (259, compression), (262, 1)]);
    more(&mut page);
    page.finish().unwrap();
    file.into_inner()
}

fn set(page: &mut Directory<'_, '_>, tags: &[(u16, u32)]) {
    for &(tag, value) in tags {
        page.write_tag(Tag::from_u16_exhaustive(tag), value).unwrap();
    }
}

fn compress(compression: u32, bytes: &[u8]) -> Vec<u8> {
    match compression {
        LZW => {
            let mut encoder =
                weezl::encode::Encoder::with_tiff_size_switch(weezl::BitOrder::Msb, 8);
            encoder.encode(bytes).unwrap()
        }
        DEFLATE => {
            let mut encoder = ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
            encoder.write_all(bytes).unwrap();
            encoder.finish().unwrap()
        }
        ZSTANDARD => compress_to_vec(bytes, CompressionLevel::Fastest),
        PACK_BITS => (bytes.chunks(4))
            .flat_map(|four| match four.iter().all(|&byte| byte == four[0]) {
                true => vec![0x80, -3_i8 as u8, four[0]],
                false => [&[3], four].concat(),
            })
            .collect(),
        _ => bytes.into(),
    }
}

#[track_caller]
fn samples_in(file: &[u8]) -> (String, ArrayD<f64>) {
    Sandbox::with("in", file).load_picture("in")
}

#[test]
fn tiles_may_overhang_in_every_compression() {
    for (height, width, side, top) in [(20, 20, 16, 0), (37, 45, 16, 3), (70, 131, 64, 255)] {
        let image = noise((height, width, 1), top) | 1;
        let mut padded = Array3::zeros((height + side - 1, width + side - 1, 1));
        padded.slice_mut(s![..height, ..width, ..]).assign(&image);
        for compression in [NONE, LZW, DEFLATE, PACK_BITS, ZSTANDARD] {
            let tiles = padded.exact_chunks((side, side, 1)).into_iter();
            let mut tiles: Vec<_> = tiles.map(|it| compress(compression, &pack(it, 8))).collect();
            let file = |tiles: &[_]| tiled([height, width, side], compression, tiles, |_| ());
            assert_eq!(grey_seen_in(&file(&tiles)), grey_of(&image), "{compression}");
            if compression != NONE {
                tiles[0].truncate(4);
                assert_mentions(&refusal_of(&file(&tiles)), &["truncated"]);
            }
        }
    }
}

#[test]
fn the_predictor_of_floats_spans_the_whole_tile() {
    let image = noise((16, 16, 1), 999).mapv(|level| f32::from(level) / 7.0 - 50.0);
    let mut tile = Vec::new();
    for row in image.outer_iter() {
        let ranked = (0..4).flat_map(|rank| row.iter().map(move |it| it.to_be_bytes()[rank]));
        tile.extend(
            ranked.scan(0, |last, byte| Some(byte.wrapping_sub(std::mem::replace(last, byte)))),
        );
    }
    let tags = [(258, 32), (317, 3), (339, 3)];
    let file = tiled([9, 11, 16], LZW, &[compress(LZW, &tile)], |page| set(page, &tags));
    assert_eq!(samples_in(&file).1, image.slice(s![..9, ..11, 0]).mapv(f64::from).into_dyn());
}

#[test]
fn group_4_fax_is_read() {
    let ink = noise((16, 16, 1), 1);
    let mut encoder = fax::encoder::Encoder::new(fax::VecWriter::new());
    for row in ink.outer_iter() {
        let colour = |&bit: &u16| if bit == 1 { fax::Color::Black } else { fax::Color::White };
        encoder.encode_line(row.iter().map(colour), 16).unwrap();
    }
    let tile = encoder.finish().unwrap().finish();
    let file = |tile: &[u8]| {
        tiled([13, 11, 16], GROUP_4, &[tile.into()], |page| set(page, &[(258, 1), (262, 0)]))
    };
    let want = 255.0 - 255.0 * grey_of(&ink);
    assert_eq!(grey_seen_in(&file(&tile)), want.slice(s![..13, ..11]));
    assert_mentions(&refusal_of(&file(&tile[..9])), &["truncated"]);
}

#[test]
fn jpeg_tiles_may_share_their_tables_and_an_absent_one_is_black() {
    let jpeg =
        picture(ImageFormat::Jpeg, &Array3::from_shape_fn((16, 16, 3), |it| 60 + 50 * it.2 as u16));
    let scan = jpeg.windows(2).position(|pair| pair == [0xFF, 0xDA]).unwrap();
    let tiles = [[&jpeg[..2], &jpeg[scan..]].concat(), Vec::new()];
    let file = tiled([9, 20, 16], JPEG, &tiles, |page| {
        set(page, &[(262, 6), (277, 3)]);
        page.write_tag(Tag::JPEGTables, &[&jpeg[..scan], b"\xFF\xD9"].concat()[..]).unwrap();
    });
    for (at, level) in samples_in(&file).1.indexed_iter() {
        let want = if at[1] < 16 { 60.0 + 50.0 * at[2] as f64 } else { 0.0 };
        assert!((level - want).abs() <= 2.0, "{level} at {at:?}");
    }
}

#[test]
fn absent_tiles_are_zero_or_the_value_for_no_data() {
    for compression in [NONE, LZW] {
        let stored = compress(compression, &9_i16.to_ne_bytes().repeat(256));
        // The whole picture is far larger than the file.
        let mut tiles = vec![Vec::new(); 9];
        tiles[1] = stored;
        for (no_data, blank) in [("", 0.0), ("-9999", -9999.0)] {
            let file = tiled([40, 40, 16], compression, &tiles, |page| {
                set(page, &[(258, 16), (339, 2)]);
                page.write_tag(Tag::GdalNodata, no_data).unwrap();
            });
            let mut want = Array2::from_elem((40, 40), blank);
            want.slice_mut(s![..16, 16..32]).fill(9.0);
            assert_eq!(samples_in(&file).1, want.into_dyn());
            let run = Sandbox::with("in.tif", &file).run("gradients in.tif");
            assert_mentions(&run.stderr, &["note: in.tif", "filled in"]);
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn tiles_that_promise_gigabytes_are_refused_under_a_cap() {
    for (tile, cause) in [(compress(LZW, &[0; 9]), "too few"), (Vec::new(), "not enough memory")] {
        let sandbox = Sandbox::with("in.tif", &tiled([60_000; 3], LZW, &[tile], |_| ()));
        let mut command = sandbox.command_after("ulimit -d 400000", "gradients in.tif");
        assert_mentions(&sandbox.failure(1, &mut command), &[cause]);
    }
}

#[test]
fn packed_samples_keep_their_levels_from_9_bits_and_are_stretched_below_8() {
    for bits in [3, 6, 9, 10, 12, 14, 15] {
        let top = (1 << bits) - 1;
        let (code, white) = if bits < 8 { ("u1", 255.0) } else { ("u2", f64::from(top)) };
        let image = noise((21, 19, 3), top);
        let levels = image.mapv(|level| (f64::from(level) * white / f64::from(top)).round());
        for (planar, tiled) in [(false, false), (false, true), (true, false), (true, true)] {
            let rgb = Tiff { bits, photometric: 2, planar, tiled, tags: &[] };
            assert_eq!(samples_in(&rgb.encode(&image)), (code.into(), levels.clone().into_dyn()));
        }
        let inverted = Tiff { bits, ..Tiff::default() }.encode(&array![[[0], [top]]]);
        assert_eq!(grey_seen_in(&inverted), array![[white, 0.0]]);
    }
}

#[test]
fn ycbcr_follows_its_stated_range_and_coefficients() {
    // Black, white, red and blue in the studio range, by Rec. 601 and by Rec. 709.
    for (shares, red, blue) in [
        ([2990, 5870, 1140], [81, 90, 240], [41, 240, 110]),
        ([2126, 7152, 722], [63, 102, 240], [32, 240, 118]),
    ] {
        let tile = [[16, 128, 128], [235, 128, 128], red, blue].concat().repeat(64);
        let file = tiled([1, 4, 16], NONE, &[tile], |page| {
            set(page, &[(262, 6), (277, 3)]);
            page.write_tag(Tag::ChromaSubsampling, &[1_u16, 1][..]).unwrap();
            let codes = [16, 235, 128, 240, 128, 240].map(|n| Rational { n, d: 1 });
            page.write_tag(Tag::Unknown(532), &codes[..]).unwrap();
            let shares = shares.map(|n| Rational { n, d: 10_000 });
            page.write_tag(Tag::Unknown(529), &shares[..]).unwrap();
        });
        let want = [[0.0; 3], [255.0; 3], [255.0, 0.0, 0.0], [0.0, 0.0, 255.0]];
        let got = samples_in(&file).1;
        assert_eq!(got.shape(), [1, 4, 3]);
        assert!(got.iter().zip(want.as_flattened()).all(|(a, b)| (a - b).abs() <= 2.0), "{got}");
    }
}
