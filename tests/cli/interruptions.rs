//! A command that fills the disk or is killed harms no file, and leaves none behind.
#![cfg(target_os = "linux")]

use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::thread;

use warpline::ndarray::{Array3, Axis, array};

use crate::files::{npy_of_array, png};
use crate::support::{Run, Sandbox, assert_mentions, noise};

/// A write that takes a file past one block fails.
const FULL_DISK: &str = "trap '' XFSZ; ulimit -f 1";
/// Such a write raises a signal instead, which kills the command midway.
const KILLED: &str = "ulimit -c 0; ulimit -f 1";

/// Each tile fits only itself. A picture of the first is under one block, and one of the second over.
const TILES: &[u8] = br#"{"tiles": [
    {"edges": [0, 0, 0, 0], "image": "flat.png"}, {"edges": [1, 1, 1, 1], "image": "noise.png"}
]}"#;

fn with_inputs() -> Sandbox {
    let sandbox = Sandbox::with("set.json", TILES);
    let image = noise((64, 64, 1), 255);
    sandbox.write("flat.png", &png(&Array3::zeros(image.dim()), 8, None, None));
    sandbox.write("noise.png", &png(&image, 8, None, None));
    sandbox.write("square.npy", &npy_of_array("<f4", &image.index_axis(Axis(2), 0)));
    sandbox.write("points.npy", &npy_of_array("<f4", &noise((200, 3, 1), 9).remove_axis(Axis(2))));
    sandbox.write("filter.npy", &npy_of_array("<f4", &array![[1, 1]]));
    let points = "1 2 3\n".repeat(200);
    sandbox.write("mesh.obj", points.replace('1', "v 1").as_bytes());
    let properties = "property float x\nproperty float y\nproperty float z";
    let ply = format!("ply\nformat ascii 1.0\nelement vertex 200\n{properties}\nend_header\n");
    sandbox.write("mesh.ply", (ply + &points).as_bytes());
    sandbox
}

#[track_caller]
fn assert_harmless(sandbox: &Sandbox, arguments: &str, output: &str) {
    let message = sandbox.failure(1, &mut sandbox.command_after(FULL_DISK, arguments));
    assert_mentions(&message, &[output, "os error 27"]);

    let before = sandbox.contents();
    let run = Run::of(&mut sandbox.command_after(KILLED, arguments));
    assert_eq!(run.status, None, "{arguments}: {}", run.stderr);
    assert!(sandbox.contents() == before, "{arguments} left {:?}", sandbox.contents().keys());
}

#[test]
fn every_command_that_writes_can_be_cut_short() {
    const IMAGES: &str = "npy png jpg tif bmp webp ppm pam";
    let sandbox = with_inputs();
    for (command, extensions) in [
        ("gradients noise.png --dy new.npy --dx", IMAGES),
        ("gradients noise.png --memory-limit 64KiB --dy new.png --dx", "npy png"),
        ("median noise.png -o", IMAGES),
        ("rotate noise.png --degrees 9 -o", "npy png"),
        ("convolve noise.png filter.npy -o", "npy tif"),
        ("boxcount noise.png --plot", "svg"),
        ("mandelbrot --size 99x99 -o", IMAGES),
        ("twist points.npy --angle 1 -o", "npy"),
        ("twist mesh.obj --angle 1 -o", "obj"),
        ("twist mesh.ply --angle 1 -o", "ply"),
        ("matmul square.npy square.npy -o", "npy"),
        ("fft square.npy -o", "npy"),
        ("wfc set.json --size 9x9 --count 9 -o", "npy"),
        ("wfc set.json --size 1x1 -o", "bmp"),
    ] {
        for extension in extensions.split(' ') {
            let output = format!("old.{extension}");
            sandbox.write(&output, b"precious");
            assert_harmless(&sandbox, &format!("{command} {output}"), &output);
        }
    }
}

#[test]
fn maps_that_were_finished_vanish_with_the_one_that_was_not() {
    let sandbox = with_inputs();
    let (_, tiles) = sandbox.result("wfc set.json --size 1x1 --count 200");
    let seed = tiles.as_slice().unwrap().windows(3).position(|run| run == [0.0, 0.0, 1.0]).unwrap();
    sandbox.write("map-0.png", b"precious");
    let arguments = format!("wfc set.json --size 1x1 --seed {seed} --count 3 -o map.png");
    assert_harmless(&sandbox, &arguments, "map-2.png");
}

#[test]
fn there_may_be_more_maps_than_open_files() {
    for limit in ["ulimit -S -n 50", "ulimit -n 50"] {
        let sandbox = with_inputs();
        let before = sandbox.contents().len();
        let arguments = "wfc set.json --size 1x1 --count 70 -o map.png";
        let run = Run::of(&mut sandbox.command_after(limit, arguments));
        assert_eq!(run.status, Some(0), "{}", run.stderr);
        assert_eq!(sandbox.contents().len(), before + 70);
    }
}

#[test]
fn a_request_to_stop_waits_until_the_outputs_are_in_place() {
    // With no room for its report, the command stands still while it holds the old file back.
    let (mut reader, mut writer) = UnixStream::pair().unwrap();
    writer.set_nonblocking(true).unwrap();
    while writer.write(&[0; 4096]).is_ok() {}
    writer.set_nonblocking(false).unwrap();

    let sandbox = Sandbox::with("old.npy", b"precious");
    let arguments = "mandelbrot --size 3x2 -o old.npy";
    let mut child = sandbox.command(arguments).stdout(OwnedFd::from(writer)).spawn().unwrap();
    while sandbox.read("old.npy") == b"precious" {
        assert_eq!(child.try_wait().unwrap(), None);
        thread::yield_now();
    }
    // SAFETY: the child has not been waited for, so the id is still its own.
    assert_eq!(unsafe { libc::kill(child.id() as i32, libc::SIGTERM) }, 0);
    io::copy(&mut reader, &mut io::sink()).unwrap();

    assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGTERM));
    assert_eq!(sandbox.contents().len(), 1);
    assert_eq!(sandbox.load("old.npy").1.dim(), (2, 3));
}
