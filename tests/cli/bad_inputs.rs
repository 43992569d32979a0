//! Inputs that are missing, cut short, damaged or too large.

use image::ImageFormat;

use crate::files::{Tiff, npy, pack, picture, png, png_of_stream};
use crate::support::{ROCKET_JPEG, Sandbox, assert_mentions, noise, refusal_of};

const GREY_TIFF: Tiff<'_> =
    Tiff { bits: 8, photometric: 1, planar: false, tiled: false, tags: &[] };

fn one_of_each_format() -> [Vec<u8>; 7] {
    let image = noise((9, 12, 1), 255);
    let pixels = pack(image.view(), 8);
    [
        png(&image, 8, None, None),
        picture(ImageFormat::Jpeg, &image),
        GREY_TIFF.encode(&image),
        picture(ImageFormat::Bmp, &noise((9, 12, 3), 255)),
        picture(ImageFormat::WebP, &image),
        [b"P5 12 9 255\n", &pixels[..]].concat(),
        npy("|u1", "(9, 12)", &pixels),
    ]
}

/// A small JPEG whose frame header is overwritten from its height onwards.
fn jpeg_with_frame(fields: &[u8]) -> Vec<u8> {
    let mut file = picture(ImageFormat::Jpeg, &noise((8, 8, 1), 255));
    let frame = file.windows(2).position(|pair| pair == [0xFF, 0xC0]);
    let height = frame.unwrap() + 5;
    file[height - 2] = fields.len() as u8 + 3;
    file.splice(height..height + 8, fields.iter().copied());
    file
}

/// Runs all the files in one batch, and counts the results and the failures.
fn outcomes(files: impl Iterator<Item = Vec<u8>>) -> (usize, Vec<String>) {
    let sandbox = Sandbox::new();
    let mut arguments = "gradients --json".to_owned();
    for (index, file) in files.enumerate() {
        sandbox.write(index.to_string(), &file);
        arguments += &format!(" {index}");
    }
    let run = sandbox.run(&arguments);
    assert!(matches!(run.status, Some(0 | 1)), "{}", run.stderr);
    let failures = run.stderr.lines().filter(|line| line.starts_with("error"));
    (run.stdout.lines().count(), failures.map(Into::into).collect())
}

#[test]
fn what_is_no_image_is_named_with_the_cause() {
    assert_mentions(&refusal_of(b""), &["empty"]);
    assert_mentions(&refusal_of(b"<html>Not Found</html>"), &["not PNG"]);
    assert_mentions(&refusal_of(b"GIF89a"), &["GIF is not supported"]);
    assert_mentions(&refusal_of(b"\0\0\0\x18ftypheic"), &["HEIC is not supported"]);
    assert_mentions(&refusal_of(b"P5 0 4 255\n"), &["no pixels"]);

    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("album.png")).unwrap();
    for (name, cause) in [("gone.png", "cannot open"), ("album.png", "folder")] {
        let message = sandbox.failure(1, &mut sandbox.command(&format!("gradients {name}")));
        assert_mentions(&message, &[name, cause]);
    }
}

#[test]
fn a_file_cut_anywhere_is_called_truncated() {
    const LONGEST_SIGNATURE: usize = 12;
    for file in one_of_each_format() {
        let cuts = (LONGEST_SIGNATURE..=file.len()).map(|length| file[..length].to_vec());
        let (results, failures) = outcomes(cuts);
        // A JPEG is whole without the two bytes of its end marker.
        let whole = if file.starts_with(b"\xFF\xD8") { 3 } else { 1 };
        assert_eq!((results, failures.len()), (whole, file.len() + 1 - whole - LONGEST_SIGNATURE));
        for failure in failures {
            assert_mentions(&failure, &["truncated"]);
        }
    }
}

#[test]
fn a_cut_jpeg_is_refused_even_with_an_end_marker() {
    let cut = [&ROCKET_JPEG[..ROCKET_JPEG.len() / 2], &[0xFF, 0xD9]].concat();
    assert_mentions(&refusal_of(&cut), &["truncated"]);
}

#[test]
fn a_tiff_cut_after_its_first_pixels_is_called_truncated() {
    use tiff::encoder::{TiffEncoder, colortype::Gray8};

    let mut pages = std::io::Cursor::new(Vec::new());
    let mut encoder = TiffEncoder::new(&mut pages).unwrap();
    for level in [1, 2] {
        encoder.write_image::<Gray8>(2, 2, &[level; 4]).unwrap();
    }
    let pages = pages.into_inner();

    // The last tag's values move to the end of the file.
    let mut tagged = Tiff { tags: &[(999, &[7; 9])], ..GREY_TIFF }.encode(&noise((2, 2, 1), 9));
    let end = tagged.len();
    tagged[end - 8..end - 4].copy_from_slice(&(end as u32).to_be_bytes());
    tagged.extend([0; 18]);
    for file in [pages, tagged] {
        assert_eq!(outcomes([file.clone()].into_iter()), (1, vec![]));
        assert_mentions(&refusal_of(&file[..file.len() - 5]), &["truncated"]);
    }
}

#[test]
fn a_failure_comes_without_the_notes_that_led_up_to_it() {
    const DEFLATE: (u16, &[u16]) = (259, &[8]);
    let file =
        Tiff { tags: &[DEFLATE, (32_997, &[2])], ..GREY_TIFF }.encode(&noise((2, 2, 1), 255));
    let sandbox = Sandbox::with("bad.tif", &file);
    sandbox.write("good.tif", &GREY_TIFF.encode(&noise((2, 2, 1), 255)));
    let run = sandbox.run("gradients bad.tif good.tif");
    assert_eq!((run.status, run.stderr.lines().count()), (Some(1), 1), "{}", run.stderr);
}

#[test]
fn a_long_damaged_value_is_not_quoted_whole() {
    let formats: Vec<u16> = (100..600).collect();
    let file = Tiff { tags: &[(339, &formats)], ..GREY_TIFF }.encode(&noise((2, 2, 1), 255));
    assert!(refusal_of(&file).len() < 300);
}

#[test]
fn a_damaged_byte_gives_a_result_or_a_failure_but_never_a_crash() {
    for file in one_of_each_format() {
        let (results, failures) = outcomes((0..file.len()).map(|at| {
            let mut damaged = file.clone();
            damaged[at] ^= 0xC1;
            damaged
        }));
        assert_eq!(results + failures.len(), file.len());
    }
}

#[test]
fn a_hollow_header_is_refused_by_its_size_alone() {
    const SIDE: u16 = 60_000;
    let image = noise((4, 4, 1), 255);
    let [high, low] = SIDE.to_be_bytes();
    let bmp = |compression| {
        let mut file = picture(ImageFormat::Bmp, &image);
        file[18..26].copy_from_slice([[low, high, 0, 0]; 2].as_flattened());
        file[30] = compression;
        file
    };
    let tiff = |compression| {
        let side: &[u16] = &[SIDE];
        let tags = &[(256, side), (257, side), (278, side), (259, &[compression])];
        Tiff { tags, ..GREY_TIFF }.encode(&image)
    };
    for file in [
        png_of_stream(SIDE.into(), SIDE.into(), false, &[0; 99]),
        jpeg_with_frame(&[high, low, high, low, 1, 1, 0x11, 0]),
        tiff(1),
        tiff(5),
        tiff(8),
        bmp(0),
        bmp(1),
        b"P5 60000 60000 255\n...".to_vec(),
        b"P1 60000 60000\n0 1".to_vec(),
        npy("|u1", "(60000, 60000)", &[0; 64]),
    ] {
        assert_mentions(&refusal_of(&file), &["too few", "60000"]);
    }
}

#[test]
fn an_empty_array_with_an_impossible_side_is_refused() {
    for (descr, shape) in [
        ("<f4", "(0, 18446744073709551615)"),
        ("<f8", "(0, 9223372036854775807)"),
        (">u2", "(0, 2305843009213693952, 4)"),
    ] {
        let sandbox = Sandbox::with("in.npy", &npy(descr, shape, &[]));
        for command in ["median in.npy -o out.npy", "boxcount in.npy --threshold 1"] {
            sandbox.assert_refuses(command, &["in.npy", "too large"]);
        }
    }
}

#[test]
fn a_picture_over_the_pixel_limit_is_told_the_limit() {
    let file = png_of_stream(65_537, 65_536, false, &[0; 99]);
    assert_mentions(&refusal_of(&file), &["2^32"]);
}

#[test]
fn cmyk_jpeg_is_refused_by_name() {
    let components = [1, 2, 3, 4].map(|id| [id, 0x11, 0]);
    let file = jpeg_with_frame(&[&[0, 8, 0, 8, 4], components.as_flattened()].concat());
    assert_mentions(&refusal_of(&file), &["CMYK"]);
}

#[cfg(target_os = "linux")]
#[test]
fn running_out_of_memory_is_an_error() {
    let mut webp = picture(ImageFormat::WebP, &noise((1, 1, 3), 0));
    // The 14-bit sides of a lossless WebP, less one.
    webp[21..25].copy_from_slice(&(15_999_u32 << 14 | 15_999).to_le_bytes());
    let sandbox = Sandbox::with("big.webp", &webp);
    let stream = vec![0; 1 << 20];
    sandbox.write("big.png", &png_of_stream(30_000, 30_000, false, &stream));
    for name in ["big.png", "big.webp"] {
        let mut command = sandbox.command_after("ulimit -d 400000", &format!("gradients {name}"));
        let message = sandbox.failure(1, &mut command);
        assert_mentions(&message, &[name, "not enough memory"]);
    }
}
