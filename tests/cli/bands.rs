//! `warpline gradients` in bands, which must give what it gives in one piece.

use crate::files::{encode, npy, npy_of, png, raw_npy};
use crate::support::{Sandbox, assert_mentions, noise};

const LIMIT: &str = "--memory-limit 64KiB";

/// Compares the reports, the notes and the files, byte for byte.
#[track_caller]
fn assert_no_seam(sandbox: &Sandbox, arguments: &str) {
    let outcome = |limit| {
        let before = sandbox.contents();
        let run = sandbox.run(&format!("gradients {arguments} {limit} --json"));
        assert_eq!(run.status, Some(0), "{arguments} {limit}: {}", run.stderr);
        let [mut report] = run.reports().try_into().unwrap();
        let bands = report["bands"].take().as_u64().unwrap();
        let mut written = sandbox.contents();
        written.retain(|name, _| !before.contains_key(name));
        written.keys().for_each(|name| std::fs::remove_file(sandbox.path(name)).unwrap());
        (bands, (report.to_string(), run.stderr), written)
    };
    let (whole, banded) = (outcome(""), outcome(LIMIT));
    assert!(whole.0 == 1 && banded.0 > 2, "{arguments}: {} bands", banded.0);
    assert_eq!(whole.1, banded.1, "{arguments}");
    assert!(whole.2 == banded.2, "{arguments}: the files differ");
}

#[test]
fn every_form_of_npy_is_seamless() {
    for descr in ["|u1", "<u2", ">u2", "<f4", "<f8", "<i8"] {
        for (channels, fortran_order) in [(1, "False"), (1, "True"), (3, "False"), (3, "True")] {
            let header = format!(
                "{{'descr': '{descr}', 'fortran_order': {fortran_order}, \
                 'shape': (701, 101, {channels})}}"
            );
            let levels = noise((701, 101, channels), 2550);
            let data = encode(descr, levels.iter().map(|&level| f64::from(level) / 10.0));
            let sandbox = Sandbox::with("in.npy", &raw_npy(1, &format!("{header:117}"), &data));
            assert_no_seam(&sandbox, "in.npy --dx dx.npy --dy dy.npy");
        }
    }
}

#[test]
fn pictures_and_random_images_are_seamless() {
    let sandbox = Sandbox::with("in.png", &png(&noise((301, 203, 3), u16::MAX), 16, None, None));
    assert_no_seam(&sandbox, "in.png --dx dx.png --dy dy.npy");
    assert_no_seam(&sandbox, "--random 333x1001 --seed 5 --dx dx.npy --dy dy.pgm");
    assert_no_seam(&sandbox, "--random 333x1001");
    // These have room for one row a band, so the last bands have no Dx.
    assert_no_seam(&sandbox, "--random 1400x5 --dx dx.npy --dy dy.npy");
    assert_no_seam(&sandbox, "--random 1400x1 --dx dx.npy --dy dy.npy");
}

#[test]
fn one_odd_value_counts_wherever_it_is() {
    let odd_values = [("<f8", f64::NAN), ("<f8", f64::INFINITY), ("<f8", 0.1), ("<i4", 300.0)];
    for (descr, odd) in odd_values {
        for place in [0, 50_000, 99_999] {
            let mut values = vec![1.0; 100_000];
            values[place] = odd;
            let sandbox = Sandbox::with("in.npy", &npy_of(descr, "(1000, 100)", &values));
            assert_no_seam(&sandbox, "in.npy --dx dx.tif --dy dy.png");
        }
    }
}

#[test]
fn an_output_may_replace_the_input() {
    let sandbox = Sandbox::with("in.npy", &npy("|u1", "(900, 100)", &[7; 90_000]));
    sandbox.report("gradients in.npy --dy want.npy");
    sandbox.report(&format!("gradients in.npy --dy in.npy {LIMIT}"));
    assert_eq!(sandbox.load("in.npy"), sandbox.load("want.npy"));
    assert_eq!(sandbox.contents().len(), 2);
}

#[test]
fn a_limit_is_a_positive_amount_with_a_unit() {
    let sandbox = Sandbox::new();
    let work = |limit| format!("gradients --random 2000x1000 --memory-limit={limit}");
    assert_eq!(sandbox.report(&work("0.5mib")), sandbox.report(&work("512KiB")));
    assert_eq!(sandbox.report(&work("1GiB"))["bands"], 1);
    for limit in ["", "64", "64MB", "0MiB", "-1MiB", "infGiB", "MiB"] {
        assert_mentions(&sandbox.failure(2, &mut sandbox.command(&work(limit))), &["KiB, MiB"]);
    }
}

#[test]
fn a_limit_too_small_for_a_row_harms_nothing() {
    let sandbox = Sandbox::with("old.npy", b"precious");
    let arguments = format!("gradients --random 90000x9 --dx old.npy --dy new.png {LIMIT}");
    sandbox.assert_refuses(&arguments, &["one row", "raise the memory limit"]);
}

#[test]
fn the_text_report_and_the_timings_tell_of_bands() {
    let run = Sandbox::new().run(&format!("gradients --random 900x900 --timings {LIMIT}"));
    assert_mentions(&run.stdout, &["on cpu in ", " bands, Dx"]);
    assert_mentions(&run.stderr, &["read", "compile", "run", "write", "transfers count as run"]);
}

#[test]
fn a_picture_too_large_for_memory_is_refused_before_the_work() {
    let arguments = "gradients --random 10000000x10000000 --dx dx.png";
    Sandbox::new().assert_refuses(arguments, &["dx.png", "not enough memory", "write a .npy"]);
}

#[cfg(target_os = "linux")]
#[test]
fn an_image_larger_than_the_memory_at_hand_streams_by_itself() {
    let sandbox = Sandbox::with("plain.npy", &npy("|u1", "(8192, 12288)", &[]));
    sandbox.write("swapped.npy", &npy(">f4", "(4096, 6144)", &[]));
    let setup = "truncate -s +96M *.npy; ulimit -d 98000; export RAYON_NUM_THREADS=2";
    for input in ["plain.npy", "swapped.npy", "--random 12288x8192"] {
        let run = crate::support::Run::of(
            &mut sandbox.command_after(setup, &format!("gradients {input} --json")),
        );
        assert_eq!(run.status, Some(0), "{input}: {}", run.stderr);
        assert!(run.reports()[0]["bands"].as_u64().unwrap() > 1);
    }
}
