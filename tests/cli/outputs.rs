//! Outputs appear together or not at all, and respect what was there.

use std::fs;

use crate::files::npy;
use crate::support::{Sandbox, assert_mentions};

const WORK: &str = "gradients --random 600x400";
const DX_SHAPE: (usize, usize) = (400, 602);

fn with_old_output() -> Sandbox {
    Sandbox::with("old.npy", b"precious")
}

#[test]
fn an_output_may_replace_the_input_and_leaves_nothing_else() {
    let sandbox = Sandbox::with("same.npy", &npy("|u1", "(1, 1)", &[9]));
    sandbox.report("gradients same.npy --dx same.npy");
    let dx = warpline::ndarray::array![[-9.0, 0.0, 9.0]];
    assert_eq!(sandbox.load("same.npy").1, dx);
    assert_eq!(sandbox.contents().len(), 1);
}

#[test]
fn one_output_that_cannot_be_written_stops_both() {
    let sandbox = with_old_output();
    fs::create_dir(sandbox.path("folder.npy")).unwrap();
    sandbox.write("locked.npy", b"locked");
    let mut permissions = fs::metadata(sandbox.path("locked.npy")).unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(sandbox.path("locked.npy"), permissions).unwrap();

    for (name, cause) in [
        ("nowhere/dy.npy", "folder"),
        ("folder.npy", "not a regular file"),
        ("locked.npy", "read-only"),
    ] {
        let mut command = sandbox.command(&format!("{WORK} --dx old.npy --dy {name}"));
        assert_mentions(&sandbox.failure(1, &mut command), &[name, cause]);
    }
}

#[test]
fn a_result_too_large_for_its_format_is_refused() {
    let sandbox = with_old_output();
    let mut command = sandbox.command("gradients --random 1x16382 --dx old.npy --dy dy.webp");
    assert_mentions(&sandbox.failure(1, &mut command), &["dy.webp", "16383"]);
}

#[test]
fn both_outputs_cannot_be_one_file() {
    let sandbox = with_old_output();
    for flags in ["--dx old.npy --dy old.npy", "--dx new.npy --dy ./new.npy"] {
        let mut command = sandbox.command(&format!("{WORK} {flags}"));
        assert_mentions(&sandbox.failure(2, &mut command), &["same file"]);
    }
}

#[test]
fn an_old_output_is_replaced() {
    let sandbox = with_old_output();
    sandbox.report(&format!("{WORK} --dx old.npy --dy new.png"));
    assert_eq!(sandbox.load("old.npy").1.dim(), DX_SHAPE);
    assert_eq!(sandbox.contents().len(), 2);
}

#[cfg(target_os = "linux")]
#[test]
fn a_report_that_cannot_be_printed_takes_the_outputs_back() {
    let sandbox = with_old_output();
    let mut command = sandbox.command(&format!("{WORK} --dx old.npy --dy new.npy"));
    command.stdout(fs::File::options().write(true).open("/dev/full").unwrap());
    assert_mentions(&sandbox.failure(1, &mut command), &["standard output"]);
}

#[cfg(unix)]
#[test]
fn links_are_written_through_even_if_they_dangle() {
    use std::os::unix::fs::symlink;

    let sandbox = with_old_output();
    for target in ["old.npy", "new.npy"] {
        let link = format!("to-{target}");
        symlink(target, sandbox.path(&link)).unwrap();
        let mut both = sandbox.command(&format!("{WORK} --dx {link} --dy {target}"));
        sandbox.failure(2, &mut both);

        sandbox.report(&format!("{WORK} --dx {link}"));
        assert!(sandbox.path(&link).is_symlink());
        assert_eq!(sandbox.load(target).1.dim(), DX_SHAPE);
    }

    symlink("loop.npy", sandbox.path("loop.npy")).unwrap();
    let mut command = sandbox.command(&format!("{WORK} --dx loop.npy"));
    assert_mentions(&sandbox.failure(1, &mut command), &["form a loop"]);
}

#[cfg(unix)]
#[test]
fn old_outputs_keep_their_permissions_and_new_ones_get_the_usual() {
    use std::os::unix::fs::PermissionsExt;

    let sandbox = with_old_output();
    let mode = |name| fs::metadata(sandbox.path(name)).unwrap().permissions().mode() & 0o777;
    let usual = mode("old.npy");
    fs::set_permissions(sandbox.path("old.npy"), fs::Permissions::from_mode(0o604)).unwrap();
    sandbox.report(&format!("{WORK} --dx old.npy --dy new.npy"));
    assert_eq!((mode("old.npy"), mode("new.npy")), (0o604, usual));
}
