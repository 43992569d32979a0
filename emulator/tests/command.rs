//! The command itself. warpline's suite tests the driver, in tests/suite/emulated.

use std::path::Path;
use std::process::Command;

/// Gives the status, the output and the errors.
fn emulate(cache: &Path, arguments: &[&str]) -> (Option<i32>, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_warpline-emulate"));
    command.args(arguments).env("WARPLINE_CACHE_DIR", cache).env("LD_LIBRARY_PATH", "/own");
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code(), text(output.stdout), text(output.stderr))
}

#[test]
fn a_command_keeps_its_own_flags_status_and_libraries() {
    let cache = tempfile::tempdir().unwrap();
    let script = r#"echo "$WARPLINE_EMULATOR/$1/${LD_LIBRARY_PATH#*:}"; exit 7"#;
    let arguments = ["--card=k80", "--unchecked", "sh", "-c", script, "sh", "--reverse"];
    let (status, output, errors) = emulate(cache.path(), &arguments);
    assert_eq!((status, &output[..]), (Some(7), "k80 cards=1 unchecked/--reverse//own\n"));
    assert!(errors.contains("not on a GPU"), "{errors}");
}

#[test]
fn a_damaged_driver_is_replaced() {
    let cache = tempfile::tempdir().unwrap();
    let script = r#"file=${LD_LIBRARY_PATH%:*}/libcuda.so; head -c 4 "$file"; : >"$file""#;
    for _ in 0..2 {
        assert_eq!(emulate(cache.path(), &["sh", "-c", script]).1, "\x7fELF");
    }
}

#[test]
fn each_failure_says_what_is_wrong() {
    let (cache, file) = (tempfile::tempdir().unwrap(), tempfile::NamedTempFile::new().unwrap());
    for (cache, arguments, want, words) in [
        (cache.path(), &["no-such-program"][..], 1, "cannot run no-such-program"),
        (cache.path(), &["--card", "abacus", "true"], 2, "hopper, k80"),
        (cache.path(), &[], 2, "<COMMAND>"),
        (file.path(), &["true"], 1, "set WARPLINE_CACHE_DIR"),
    ] {
        let (status, _, errors) = emulate(cache, arguments);
        assert!(status == Some(want) && errors.contains(words), "{status:?}: {errors}");
    }
}
