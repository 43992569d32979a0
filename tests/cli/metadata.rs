//! What a picture says about itself goes into the output, and stays true.

use std::io::Cursor;

use image::{ImageDecoder, ImageFormat, ImageReader};
use img_parts::jpeg::JpegSegment;
use img_parts::png::PngChunk;
use img_parts::riff::{RiffChunk, RiffContent};
use img_parts::{Bytes, DynImage, ImageEXIF, ImageICC};
use tiff::tags::Tag;
use warpline::ndarray::Array3;

use crate::files::{picture, png};
use crate::support::{Sandbox, noise};
use crate::tagged::Field::{self, Nested, Ratio, Shorts, Text};
use crate::tagged::{Page, Written, single, tiff_of};

const PROFILE: &[u8] = b"a header of 16 bRGB and the rest of a profile";

/// An orientation, an artist, and a link to a thumbnail's directory.
fn exif(orientation: u8, thumbnail: u8) -> Vec<u8> {
    let turn = [0x01, 0x12, 0, 3, 0, 0, 0, 1, 0, orientation, 0, 0];
    let artist = b"\x01\x3B\0\x02\0\0\0\x04Zoe\0";
    [&b"MM\0\x2a\0\0\0\x08\0\x02"[..], &turn, artist, &[0, 0, 0, thumbnail], &[0; 6]].concat()
}

fn xmp(orientation: u8) -> String {
    format!("label\0<x tiff:Orientation=\"{orientation}\" rating=\"5\"/>")
}

fn contains(file: &[u8], part: &[u8]) -> bool {
    file.windows(part.len()).any(|window| window == part)
}

/// A photo that lies on its side.
fn photo(format: ImageFormat) -> Vec<u8> {
    let image = noise((3, 5, 3), 255);
    let plain = if format == ImageFormat::Png {
        png(&image, 8, None, None)
    } else {
        picture(format, &image)
    };
    let (mut file, xmp) =
        (DynImage::from_bytes(plain.into()).unwrap().unwrap(), Bytes::from(xmp(6)));
    match &mut file {
        DynImage::Png(png) => png.chunks_mut().insert(1, PngChunk::new(*b"tEXt", xmp)),
        DynImage::Jpeg(jpeg) => {
            jpeg.segments_mut().insert(1, JpegSegment::new_with_contents(0xED, xmp))
        }
        DynImage::WebP(webp) => {
            webp.chunks_mut().push(RiffChunk::new(*b"XMP ", RiffContent::Data(xmp)))
        }
    }
    file.set_exif(Some(exif(6, 38).into()));
    file.set_icc_profile(Some(PROFILE.into()));
    file.encoder().bytes().into()
}

#[test]
fn a_photo_keeps_its_exif_profile_and_text_and_is_not_turned_twice() {
    let formats =
        [("jpg", ImageFormat::Jpeg), ("png", ImageFormat::Png), ("webp", ImageFormat::WebP)];
    for (own, format) in formats {
        for (extension, _) in formats {
            let sandbox = Sandbox::with(&format!("in.{own}"), &photo(format));
            sandbox.report(&format!("median in.{own} -o in.{extension}"));
            let out = sandbox.read(format!("in.{extension}"));
            assert_eq!(contains(&out, xmp(1).as_bytes()), own == extension);
            let parts = DynImage::from_bytes(out.into()).unwrap().unwrap();
            assert_eq!(parts.exif().unwrap(), exif(1, 0), "{own} to {extension}");
            assert_eq!(parts.icc_profile().unwrap(), PROFILE);
            assert_eq!(sandbox.load_picture(&format!("in.{extension}")).1.shape(), [5, 3, 3]);
        }
    }
}

#[test]
fn a_thumbnail_of_the_input_is_erased() {
    let entry = |tag, value| [2, tag, 0, 4, 0, 0, 0, 1, 0, 0, 0, value];
    let with_thumbnail =
        [&exif(1, 38)[..38], &[0, 2], &entry(1, 68), &entry(2, 6), &[0; 4], b"secret"];
    let file = png(&noise((3, 5, 3), 255), 8, None, Some(&with_thumbnail.concat()));
    let sandbox = Sandbox::with("in.png", &file);
    sandbox.report("median in.png -o out.png");
    assert!(
        contains(&sandbox.read("out.png"), b"Zoe")
            && !contains(&sandbox.read("out.png"), b"secret")
    );
}

#[test]
fn a_profile_goes_only_to_samples_that_it_describes() {
    let sandbox = Sandbox::with("in.jpg", &photo(ImageFormat::Jpeg));
    sandbox.report("gradients in.jpg --dx dx.webp");
    let reader = ImageReader::with_format(Cursor::new(sandbox.read("dx.webp")), ImageFormat::WebP);
    let mut decoder = reader.into_decoder().unwrap();
    assert_eq!(decoder.icc_profile().unwrap(), None);
    assert_eq!(decoder.exif_metadata().unwrap(), Some(exif(1, 0)));
    sandbox.report("median in.jpg -o out.tif");
    assert!(contains(&sandbox.read("out.tif"), PROFILE));
}

#[test]
fn the_pixel_size_passes_through_every_format_that_has_one() {
    let tags = [(282, Ratio(254)), (283, Ratio(127)), (274, Shorts(&[8]))];
    let sandbox = Sandbox::with("0.tif", &single("u1", &Array3::zeros((4, 4, 1)), &tags));
    for pair in ["0.tif", "1.png", "2.jpg", "3.bmp", "4.tif"].windows(2) {
        sandbox.report(&format!("median {} -o {}", pair[0], pair[1]));
    }
    let mut out = Written::new(sandbox.read("4.tif"));
    assert_eq!([282, 283, 296].map(|tag| out.numbers(tag)[0]), [127.0, 254.0, 2.0]);
}

#[test]
fn each_page_of_a_tiff_keeps_its_own_tags_and_its_exif() {
    let camera: &[(u16, Field<'_>)] =
        &[(36_867, Text("2020:02:03")), (40_965, Nested(&[(1, Text("R98"))]))];
    let first = [(34_665, Nested(camera)), (274, Shorts(&[6])), (285, Text("first page"))];
    let second = [(65_000, Text("a private tag"))];
    let page = |tags| Page { code: "u1", image: Array3::zeros((2, 3, 1)), tags };
    let sandbox = Sandbox::with("in.tif", &tiff_of(&[page(&first), page(&second)]));
    sandbox.report("median in.tif -o in.tif");

    let mut out = Written::new(sandbox.read("in.tif"));
    assert_eq!(
        (&*out.text(285), out.numbers(274), out.numbers(256)),
        ("first page", vec![], vec![2.0])
    );
    let place = out.0.get_tag(Tag::ExifDirectory).unwrap().into_ifd_pointer().unwrap();
    let exif = out.0.read_directory(place).unwrap();
    let taken = out.0.read_directory_tags(&exif).get_tag_ascii_string(Tag::Unknown(36_867));
    assert_eq!((&*taken.unwrap(), exif.len()), ("2020:02:03", 2));
    out.0.next_image().unwrap();
    assert_eq!((&*out.text(65_000), out.numbers(256)), ("a private tag", vec![3.0]));
}

#[test]
fn a_pnm_keeps_its_comments() {
    let sandbox = Sandbox::with("in.pgm", b"P2\r\n# exposure 3 s\r\n2 1 # wide\n255\n35 35\n");
    sandbox.report("median in.pgm -o in.pgm");
    assert_eq!(sandbox.read("in.pgm"), b"P5\n# exposure 3 s\n# wide\n2 1\n255\n##");
}

#[test]
fn metadata_is_not_lost_in_place_to_another_format() {
    let sandbox = Sandbox::with("misnamed.png", &photo(ImageFormat::Jpeg));
    sandbox.assert_refuses("median misnamed.png -o misnamed.png", &["metadata", "another file"]);
}
