//! The forms of PNG, JPEG, BMP, WebP and PNM, and orientation in every format.

use image::codecs::webp::WebPEncoder;
use image::{ExtendedColorType, ImageEncoder, ImageFormat};
use warpline::ndarray::{Array2, Array3, array};

use crate::files::{Tiff, exif, pack, picture, png, png_of_stream};
use crate::support::{
    CAMERA_PNG, ROCKET_JPEG, ROUNDING, Sandbox, assert_close, grey_of, grey_seen_in, noise,
};

#[test]
fn grey_is_rec_601_and_ignores_alpha() {
    let colours = array![[[255, 0, 0, 0], [0, 255, 0, 9], [0, 0, 255, 255], [255, 255, 255, 1]]];
    let seen = grey_seen_in(&png(&colours, 8, None, None));
    assert_eq!(seen, array![[76.0, 150.0, 29.0, 255.0]]);
}

#[test]
fn png_keeps_8_and_16_bits_with_any_channels() {
    for channels in 1..=4 {
        for (bits, top, tolerance) in [(8, 255, ROUNDING), (16, 65_535, 1.0)] {
            let image = noise((5, 11, channels), top);
            let seen = grey_seen_in(&png(&image, bits, None, None));
            assert_close(&seen, &grey_of(&image), tolerance);
        }
    }
}

#[test]
fn png_of_few_bits_is_stretched_or_looked_up() {
    for bits in [1, 2, 4] {
        let top = (1 << bits) - 1;
        let image = noise((5, 11, 1), top);
        let stretched = grey_of(&image) * f64::from(255 / top);
        assert_eq!(grey_seen_in(&png(&image, bits, None, None)), stretched);

        let palette: Vec<u8> = (0..=top as u8).flat_map(|index| [200 - index; 3]).collect();
        let seen = grey_seen_in(&png(&image, bits, Some(&palette), None));
        assert_eq!(seen, 200.0 - grey_of(&image));
    }
}

#[test]
fn interlaced_png_is_put_in_order() {
    // Passes 1, 6 and 7 of a 2×2 picture, each after its filter byte, in one stored block.
    let stream = [&[0x78, 0x01, 1, 7, 0, !7, !0][..], &[0, 1, 0, 2, 0, 3, 4], &[0, 0x20, 0, 0x0B]];
    let seen = grey_seen_in(&png_of_stream(2, 2, true, &stream.concat()));
    assert_eq!(seen, array![[1.0, 2.0], [3.0, 4.0]]);
}

#[test]
fn bmp_and_webp_are_exact() {
    for format in [ImageFormat::Bmp, ImageFormat::WebP] {
        for channels in [1, 3, 4] {
            let image = noise((5, 11, channels), 255);
            let seen = grey_seen_in(&picture(format, &image));
            assert_close(&seen, &grey_of(&image), ROUNDING);
        }
    }
}

#[test]
fn jpeg_is_close_in_grey_and_in_colour() {
    for channels in [1, 3] {
        let ramp =
            Array3::from_shape_fn((19, 27, channels), |(y, x, c)| (3 * y + 4 * x + 20 * c) as u16);
        let seen = grey_seen_in(&picture(ImageFormat::Jpeg, &ramp));
        assert_close(&seen, &grey_of(&ramp), 4.0);
    }
}

#[test]
fn stray_bytes_in_and_after_a_jpeg_change_nothing() {
    let first_segment_end = 4 + usize::from(u16::from_be_bytes([ROCKET_JPEG[4], ROCKET_JPEG[5]]));
    let (start, rest) = ROCKET_JPEG.split_at(first_segment_end);
    let untidy = [start, b"stray", rest, b"a phone's trailer"].concat();
    assert_eq!(grey_seen_in(&untidy), grey_seen_in(ROCKET_JPEG));
}

#[test]
fn pnm_is_read_in_every_form_with_its_greatest_value_as_white() {
    let pam = |fields: &str| format!("P7\nWIDTH 2\nHEIGHT 1\n{fields}\nENDHDR\n").into_bytes();
    let grey_alpha = pam("DEPTH 2\nMAXVAL 255\nTUPLTYPE GRAYSCALE_ALPHA");
    for (header, data, want) in [
        (&b"P1\r\n# caf\xe9\r\n2 1\r\n"[..], &b"01"[..], [255, 0]),
        (b"P4 2 1\n", &[0x40], [255, 0]),
        (b"P2 2 1 15\n", b"15\t1", [255, 17]),
        (b"P5 2 1 100\n", &[100, 20], [255, 51]),
        (b"P5 2 1 65535\n", &[1, 2, 255, 254], [258, 65_534]),
        (b"P5 2 1 1023\n", &[3, 255, 1, 85], [65_535, 21_845]),
        (b"P3 2 1 255\n", b"255 0 0 0 0 255\n", [76, 29]),
        (b"P6 2 1 1\n", &[1, 0, 0, 0, 1, 0], [76, 150]),
        (&grey_alpha, &[7, 0, 9, 0], [7, 9]),
        (&pam("DEPTH 1\nMAXVAL 65535"), &[1, 2, 0, 3], [258, 3]),
    ] {
        let seen = grey_seen_in(&[header, data].concat());
        assert_eq!(seen, array![want].mapv(f64::from), "{}", header.escape_ascii());
    }
}

/// What a viewer shows for each EXIF orientation.
fn upright(stored: &Array2<f64>, orientation: u8) -> Array2<f64> {
    let (height, width) = stored.dim();
    let shape = match orientation {
        ..=4 => (height, width),
        _ => (width, height),
    };
    let (bottom, right) = (height - 1, width - 1);
    Array2::from_shape_fn(shape, |(y, x)| match orientation {
        1 => stored[[y, x]],
        2 => stored[[y, right - x]],
        3 => stored[[bottom - y, right - x]],
        4 => stored[[bottom - y, x]],
        5 => stored[[x, y]],
        6 => stored[[bottom - x, y]],
        7 => stored[[bottom - x, right - y]],
        _ => stored[[x, right - y]],
    })
}

#[test]
fn orientation_is_applied_in_every_format_that_has_it() {
    let image = noise((3, 5, 3), 255);
    let grey = noise((3, 5, 1), 255);
    let jpeg = picture(ImageFormat::Jpeg, &image);
    let jpeg_as_stored = grey_seen_in(&jpeg);
    for orientation in 1..=8 {
        let labelled = [b"Exif\0\0".to_vec(), exif(orientation)].concat();
        let segment = [0xFF, 0xE1, 0, labelled.len() as u8 + 2];
        let file = [&jpeg[..2], &segment, &labelled, &jpeg[2..]].concat();
        assert_eq!(grey_seen_in(&file), upright(&jpeg_as_stored, orientation));

        let mut webp = Vec::new();
        let mut encoder = WebPEncoder::new_lossless(&mut webp);
        encoder.set_exif_metadata(labelled).unwrap();
        let samples = pack(image.view(), 8);
        encoder.write_image(&samples, 5, 3, ExtendedColorType::Rgb8).unwrap();
        let tiff = Tiff {
            bits: 8,
            photometric: 1,
            tags: &[(274, &[orientation.into()])],
            ..Tiff::default()
        };
        for (file, stored) in [
            (webp, &image),
            (png(&image, 8, None, Some(&exif(orientation))), &image),
            (tiff.encode(&grey), &grey),
        ] {
            let want = upright(&grey_of(stored), orientation);
            assert_close(&grey_seen_in(&file), &want, ROUNDING);
        }
    }
}

#[test]
fn damaged_exif_leaves_the_picture_as_stored() {
    let image = noise((3, 5, 1), 255);
    for exif in [&exif(9)[..], &exif(6)[..12]] {
        let seen = grey_seen_in(&png(&image, 8, None, Some(exif)));
        assert_eq!(seen, grey_of(&image));
    }
}

#[test]
fn the_content_decides_the_format() {
    for name in ["photo.jpg", "photo.npy", "photo", "猫.PNG"] {
        let report = Sandbox::with(name, CAMERA_PNG).report(&format!("gradients {name}"));
        assert_eq!(report["input"], name);
        assert_eq!(report["width"], 512);
    }
}
