//! `warpline completions`.

use crate::support::{Sandbox, assert_mentions};

#[test]
fn every_shell_learns_the_commands_and_their_flags() {
    for shell in ["bash", "elvish", "fish", "PowerShell", "zsh"] {
        let run = Sandbox::new().run(&format!("completions {shell}"));
        assert_eq!((run.status, &*run.stderr), (Some(0), ""));
        assert_mentions(&run.stdout, &["warpline", "mandelbrot", "degrees", "timings"]);
    }
}

#[test]
fn an_unknown_shell_is_told_the_known_ones() {
    Sandbox::new().assert_wrong_usage("completions csh", &["csh", "bash", "zsh"]);
}
