//! The forms of TIFF.

use std::io::Cursor;

use tiff::encoder::colortype::{Gray32Float, Gray64Float, GrayI16, RGB16, RGB32Float};
use tiff::encoder::{Compression, DeflateLevel, Predictor, TiffEncoder};
use warpline::ndarray::array;

use crate::files::Tiff;
use crate::support::{
    ROUNDING, Sandbox, assert_close, assert_mentions, grey_of, grey_seen_in, noise, refusal_of,
};

const MIN_IS_WHITE: u16 = 0;
const MIN_IS_BLACK: u16 = 1;
const RGB: u16 = 2;
const PALETTE: u16 = 3;
const YCBCR: u16 = 6;
const STRAIGHT_ALPHA: (u16, &[u16]) = (338, &[2]);

fn tiff<'a>(bits: usize, photometric: u16, tags: &'a [(u16, &'a [u16])]) -> Tiff<'a> {
    Tiff { bits, photometric, tags, ..Tiff::default() }
}

/// The same TIFF in strips and in tiles, interleaved and planar.
fn layouts(tiff: Tiff<'_>) -> [Tiff<'_>; 4] {
    [(false, false), (false, true), (true, false), (true, true)].map(|(planar, tiled)| Tiff {
        planar,
        tiled,
        ..tiff
    })
}

#[test]
fn colour_is_the_same_in_every_layout() {
    for (bits, top, tolerance) in [(8, 255, ROUNDING), (16, 65_535, 1.0)] {
        for (channels, tags) in [(3, &[][..]), (4, &[]), (4, &[STRAIGHT_ALPHA])] {
            let image = noise((21, 37, channels), top);
            for layout in layouts(tiff(bits, RGB, tags)) {
                let seen = grey_seen_in(&layout.encode(&image));
                assert_close(&seen, &grey_of(&image), tolerance);
            }
        }
    }
}

#[test]
fn grey_of_any_depth_is_read_with_either_white_and_with_alpha() {
    for bits in [1, 2, 4, 8, 16] {
        let top = u16::MAX >> (16 - bits);
        let white = top.max(255);
        for (channels, tags) in [(1, &[][..]), (2, &[STRAIGHT_ALPHA])] {
            let image = noise((21, 37, channels), top);
            let levels = grey_of(&image) * f64::from(white / top);
            let inverse = f64::from(white) - &levels;
            for (photometric, want) in [(MIN_IS_BLACK, levels), (MIN_IS_WHITE, inverse)] {
                for layout in layouts(tiff(bits, photometric, tags)) {
                    assert_eq!(grey_seen_in(&layout.encode(&image)), want, "{bits} bits");
                }
            }
        }
    }
}

#[test]
fn palettes_of_16_and_of_8_bit_levels_are_looked_up() {
    for bits in [1, 4, 8] {
        let palette = noise((1, 1 << bits, 3), 255);
        let greys = grey_of(&palette);
        let indices = noise((7, 13, 1), (1 << bits) - 1);
        let want = grey_of(&indices).mapv(|index| greys[[0, index as usize]]);
        for scale in [257, 256, 1] {
            let map: Vec<u16> = palette.t().iter().map(|level| level * scale).collect();
            let file = tiff(bits, PALETTE, &[(320, &map)]).encode(&indices);
            assert_close(&grey_seen_in(&file), &want, ROUNDING);
        }
    }
}

#[test]
fn a_fax_fill_order_is_undone() {
    let first_pixel_last = array![[[0], [0], [0], [0], [0], [0], [0], [1]]];
    let file = tiff(1, MIN_IS_BLACK, &[(266, &[2])]).encode(&first_pixel_last);
    let want = array![[255, 0, 0, 0, 0, 0, 0, 0]].mapv(f64::from);
    assert_eq!(grey_seen_in(&file), want);
}

#[test]
fn premultiplied_alpha_does_not_darken() {
    let image = array![[[20, 20, 20, 51], [0, 0, 0, 0], [9, 9, 9, 255]]];
    let file = tiff(8, RGB, &[(338, &[1])]).encode(&image);
    assert_eq!(grey_seen_in(&file), array![[100.0, 0.0, 9.0]]);
}

#[test]
fn ycbcr_gives_its_luma() {
    let image = array![[[76, 85, 255], [150, 44, 21], [99, 128, 128]]];
    let file = tiff(8, YCBCR, &[(530, &[1, 1])]).encode(&image);
    assert_eq!(grey_seen_in(&file), array![[76.0, 150.0, 99.0]]);
}

#[test]
fn extra_channels_are_read_in_every_layout() {
    let image = noise((21, 37, 5), 255);
    for layout in layouts(tiff(8, RGB, &[(338, &[0, 0])])) {
        let found = Sandbox::with("in.tif", &layout.encode(&image)).load_picture("in.tif");
        assert_eq!(found.1, image.mapv(f64::from).into_dyn());
    }
}

#[test]
fn every_lossless_compression_is_read_from_bigtiff() {
    let image = noise((21, 37, 3), 65_535);
    for (compression, predictor) in [
        (Compression::Packbits, Predictor::None),
        (Compression::Lzw, Predictor::Horizontal),
        (Compression::Deflate(DeflateLevel::Fast), Predictor::None),
    ] {
        let mut file = Cursor::new(Vec::new());
        TiffEncoder::new_big(&mut file)
            .unwrap()
            .with_compression(compression)
            .with_predictor(predictor)
            .write_image::<RGB16>(37, 21, image.as_slice().unwrap())
            .unwrap();
        assert_close(&grey_seen_in(file.get_ref()), &grey_of(&image), 1.0);
    }
}

#[test]
fn floats_and_signed_integers_keep_their_values() {
    type Encoder<'a> = TiffEncoder<&'a mut Cursor<Vec<u8>>>;
    let writers: [fn(Encoder<'_>) -> tiff::TiffResult<()>; 4] = [
        |mut to| to.write_image::<Gray32Float>(2, 1, &[-300.0, 7.0]),
        |mut to| to.write_image::<Gray64Float>(2, 1, &[-300.0, 7.0]),
        |mut to| to.write_image::<GrayI16>(2, 1, &[-300, 7]),
        |mut to| to.write_image::<RGB32Float>(2, 1, [[-300.0; 3], [7.0; 3]].as_flattened()),
    ];
    for write in writers {
        let mut file = Cursor::new(Vec::new());
        write(TiffEncoder::new(&mut file).unwrap()).unwrap();
        assert_eq!(grey_seen_in(file.get_ref()), array![[-300.0, 7.0]]);
    }
}

#[test]
fn forms_that_cannot_be_read_are_refused_with_the_cause() {
    for (form, channels, cause) in [
        (tiff(8, 5, &[]), 4, "CMYK"),
        (tiff(8, 8, &[]), 3, "CIELab"),
        (tiff(8, YCBCR, &[]), 3, "subsampled"),
        (tiff(8, RGB, &[]), 2, "too few"),
        (tiff(12, MIN_IS_BLACK, &[(339, &[2])]), 1, "12-bit"),
        (tiff(8, PALETTE, &[(320, &[0; 6])]), 1, "palette"),
        (tiff(8, MIN_IS_BLACK, &[(259, &[34_887])]), 1, "LERC compression"),
        (tiff(8, MIN_IS_BLACK, &[(259, &[34_712])]), 1, "JPEG 2000 compression"),
        (tiff(1, MIN_IS_BLACK, &[(259, &[3])]), 1, "Group 3 fax"),
    ] {
        let file = form.encode(&noise((4, 4, channels), 255));
        assert_mentions(&refusal_of(&file), &[cause]);
    }
}
