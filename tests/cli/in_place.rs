//! An output never replaces an input that holds more than the command reads.

use std::io::Cursor;

use image::ImageFormat;
use tiff::encoder::TiffEncoder;
use tiff::encoder::colortype::{Gray8, Gray32Float};
use tiff::tags::Tag;
use warpline::ndarray::Array3;

use crate::files::{Tiff, npy_of, picture, png};
use crate::npz::{Packing, csr, npz};
use crate::support::{ROCKET_JPEG, Sandbox, assert_mentions, noise};
use crate::tagged::{Field, Page, tiff_of};

const IMAGE_COMMANDS: [&str; 5] = [
    "median IN -o OUT",
    "rotate IN --degrees 90 -o OUT",
    "convolve IN one.npy -o OUT",
    "gradients IN --dx OUT",
    "gradients IN --memory-limit 1MiB --dx new.npy --dy OUT",
];

fn sandbox_with(name: &str, file: &[u8]) -> Sandbox {
    let sandbox = Sandbox::with(name, file);
    sandbox.write("one.npy", &npy_of("<f4", "(1, 1)", &[1.0]));
    sandbox
}

/// Checks that the command leaves `name` alone, and that it does write another file from it.
#[track_caller]
fn assert_spares(sandbox: &Sandbox, command: &str, name: &str, reason: &str) {
    let command = command.replace("IN", name);
    sandbox.assert_refuses(&command.replace("OUT", name), &[name, reason, "another file"]);
    sandbox.report(&command.replace("OUT", &format!("other-{name}")));
}

fn tiff(write: impl FnOnce(&mut TiffEncoder<&mut Cursor<Vec<u8>>>)) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    write(&mut TiffEncoder::new(&mut file).unwrap());
    file.into_inner()
}

fn masked() -> Vec<u8> {
    let page = |tags| Page { code: "u1", image: Array3::zeros((2, 2, 1)), tags };
    tiff_of(&[page(&[]), page(&[(254, Field::Shorts(&[4]))])])
}

fn described(description: &str) -> Vec<u8> {
    tiff(|file| {
        let mut page = file.new_image::<Gray8>(2, 2).unwrap();
        page.encoder().write_tag(Tag::ImageDescription, description).unwrap();
        page.write_data(&[7; 4]).unwrap();
    })
}

fn tagged(channels: usize, tag: u16, values: &[u16]) -> Vec<u8> {
    let tiff = Tiff { bits: 8, photometric: 1, tags: &[(tag, values)], ..Tiff::default() };
    tiff.encode(&noise((4, 4, channels), 255))
}

fn grey(format: ImageFormat) -> Vec<u8> {
    picture(format, &noise((4, 4, 1), 255))
}

fn still_png(channels: usize) -> Vec<u8> {
    png(&noise((4, 4, channels), 255), 8, None, None)
}

/// With a `cover`, the picture that viewers without animation show is not one of the frames.
fn animated_png(frames: u32, cover: bool) -> Vec<u8> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, 2, 2);
    encoder.set_animated(frames, 0).unwrap();
    encoder.set_sep_def_img(cover).unwrap();
    let mut writer = encoder.write_header().unwrap();
    (0..frames + u32::from(cover)).for_each(|_| writer.write_image_data(&[9; 4]).unwrap());
    writer.finish().unwrap();
    file
}

fn animated_webp() -> Vec<u8> {
    let chunk = |name: &[u8], parts: &[&[u8]]| {
        let body = parts.concat();
        [name, &(body.len() as u32).to_le_bytes(), &body, &[0][..body.len() % 2]].concat()
    };
    let (last_pixel, still) = ([3, 0, 0, 3, 0, 0], grey(ImageFormat::WebP));
    let frame = chunk(b"ANMF", &[&[0; 6], &last_pixel, &[50, 0, 0, 0], &still[12..]]);
    let (header, looping) = (chunk(b"VP8X", &[&[2, 0, 0, 0], &last_pixel]), [0; 6]);
    chunk(b"RIFF", &[b"WEBP", &header, &chunk(b"ANIM", &[&looping]), &frame, &frame])
}

#[test]
fn no_image_command_replaces_a_file_that_it_reads_in_part() {
    let deep_pam = b"P7\nWIDTH 1\nHEIGHT 1\nDEPTH 1\nMAXVAL 65535\nENDHDR\nab";
    for (name, file, reason) in [
        ("volume.tif", tagged(1, 32_997, &[6]), "first page"),
        ("metamorph.tif", tagged(1, 33_628, &[0; 6]), "MetaMorph"),
        ("layers.tif", tagged(1, 37_724, &[0; 6]), "layers"),
        ("exif.tif", tagged(1, 34_665, &[60_000]), "damaged EXIF"),
        ("masked.tif", masked(), "mask"),
        ("frames.png", animated_png(2, false), "first frame"),
        ("cover.png", animated_png(1, true), "first frame"),
        ("frames.webp", animated_webp(), "first frame"),
        ("two.png", still_png(1).repeat(2), "first picture"),
        ("two.webp", grey(ImageFormat::WebP).repeat(2), "first picture"),
        ("stereo.jpg", grey(ImageFormat::Jpeg).repeat(2), "first picture"),
        ("binary.pgm", b"P5 2 1 255\nab".repeat(2), "first picture"),
        ("text.pgm", b"P2 2 1 255\n4 5\n".repeat(2), "first picture"),
        ("deep.pam", deep_pam.repeat(2), "first picture"),
        ("two.npy", npy_of("|u1", "(1, 1)", &[9.0]).repeat(2), "first array"),
    ] {
        let sandbox = sandbox_with(name, &file);
        for command in IMAGE_COMMANDS {
            assert_spares(&sandbox, command, name, reason);
        }
    }
}

#[test]
fn a_file_that_is_read_whole_is_replaced() {
    for (name, file) in [
        ("one.tif", described("ImageJ=1.54f\nimages=1\n")),
        ("still.png", still_png(1)),
        ("frame.png", animated_png(1, false)),
        ("padded.jpg", [ROCKET_JPEG, &[0; 9]].concat()),
        ("still.webp", grey(ImageFormat::WebP)),
        ("binary.pgm", b"P5 2 1 255\nab\n".to_vec()),
        ("text.pgm", b"P2 2 1 255\n4 5\r\n".to_vec()),
        ("exact.npy", npy_of("<f8", "(1, 2)", &[0.5, 2.0])),
    ] {
        let sandbox = Sandbox::with(name, &file);
        let run = sandbox.run(&format!("rotate {name} --degrees 180 -o {name}"));
        assert_eq!((run.status, &*run.stderr), (Some(0), ""), "{name}");
        assert_ne!(sandbox.read(name), file, "{name}");
    }
}

#[test]
fn precision_and_channels_are_not_lost_in_place() {
    let sandbox = sandbox_with("fine.npy", &npy_of("<f8", "(1, 1)", &[0.1]));
    for command in &IMAGE_COMMANDS[..3] {
        sandbox.report(&command.replace("IN", "fine.npy").replace("OUT", "fine.npy"));
    }
    assert_eq!(sandbox.load("fine.npy").1[[0, 0]], 0.1);

    sandbox.write("floats.png", &tiff(|it| it.write_image::<Gray32Float>(1, 1, &[0.5]).unwrap()));
    assert_spares(&sandbox, "median IN -o OUT", "floats.png", "floats");
    sandbox.write("colour.png", &still_png(3));
    assert_spares(&sandbox, "gradients IN --dx OUT", "colour.png", "channels");
}

#[test]
fn no_operand_loses_its_other_arrays() {
    let sandbox = sandbox_with("point.npy", &npy_of("<f4", "(1, 3)", &[1.0; 3]));
    sandbox.write("points.npy", &sandbox.read("point.npy").repeat(2));
    sandbox.write("two.npy", &sandbox.read("one.npy").repeat(2));
    assert_spares(&sandbox, "twist IN --angle 1 -o OUT", "points.npy", "first array");
    for command in [
        "fft IN -o OUT",
        "matmul IN one.npy -o OUT",
        "matmul one.npy IN -o OUT",
        "convolve one.npy IN -o OUT",
        "twist point.npy --angle 1 --weights IN -o OUT",
    ] {
        assert_spares(&sandbox, command, "two.npy", "first array");
    }
    let mut arrays = csr("<i4", &[0.0, 1.0], &[0.0], [1.0, 1.0]);
    arrays.insert("labels", sandbox.read("one.npy"));
    sandbox.write("archive.npy", &npz(&arrays, Packing::Stored));
    assert_spares(&sandbox, "matmul IN one.npy -o OUT", "archive.npy", "labels");
}

#[test]
fn a_plot_or_a_map_does_not_replace_a_file_that_is_read_in_part() {
    let sandbox = Sandbox::with("masked.svg", &masked());
    assert_spares(&sandbox, "boxcount IN --plot OUT", "masked.svg", "mask");
    sandbox.write("tile-1.tif", &masked());
    sandbox.write("set.json", br#"{"tiles": [{"edges": [0, 0, 0, 0], "image": "tile-1.tif"}]}"#);
    sandbox.assert_refuses("wfc set.json --size 2x2 --count 2 -o tile.tif", &["mask"]);
}

#[cfg(unix)]
#[test]
fn the_input_is_known_under_any_name() {
    use std::fs;
    use std::os::unix::fs::symlink;

    let sandbox = Sandbox::with("masked.tif", &masked());
    symlink("masked.tif", sandbox.path("soft.npy")).unwrap();
    symlink(".", sandbox.path("here")).unwrap();
    fs::hard_link(sandbox.path("masked.tif"), sandbox.path("hard.tif")).unwrap();
    for name in ["./masked.tif", "here/here/masked.tif", "soft.npy", "hard.tif"] {
        sandbox.assert_refuses(&format!("median masked.tif -o {name}"), &[name, "mask"]);
        sandbox.assert_refuses(&format!("median {name} -o masked.tif"), &[name, "mask"]);
    }
    let mut redirected = sandbox.command("median /dev/stdin -o masked.tif");
    redirected.stdin(fs::File::open(sandbox.path("masked.tif")).unwrap());
    assert_mentions(&sandbox.failure(1, &mut redirected), &["mask"]);
}
