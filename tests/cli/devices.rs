//! `warpline devices`, and the flags of every command.

use crate::support::{Run, Sandbox, assert_mentions};

const WORK: &str = "gradients --random 9x9 --json";

fn without_gpus(sandbox: &Sandbox, arguments: &str) -> std::process::Command {
    let mut command = sandbox.command(arguments);
    // Windows drops a variable that is empty, and an invalid index hides every card too.
    command.env("CUDA_VISIBLE_DEVICES", "-1");
    command
}

#[test]
fn the_report_covers_every_part_without_a_gpu() {
    let run = Run::of(&mut without_gpus(&Sandbox::new(), "devices --device auto"));
    assert_eq!((run.status, run.stderr.as_str()), (Some(0), ""));
    let parts = ["cpu", "memory", "Driver", "NVRTC", "cuBLAS", "cuFFT", "cuSOLVER"];
    assert_mentions(&run.stdout, &parts);
}

#[test]
fn json_lists_the_cpu_last_and_has_a_version_or_a_cure_for_each_library() {
    let report = Sandbox::new().report("devices");
    assert_eq!(report["device"], "cpu");
    let cpu = report["devices"].as_array().unwrap().last().unwrap();
    assert_eq!(cpu["kind"], "cpu");
    assert_ne!(cpu["name"].as_str().unwrap(), "");
    assert!(cpu["compute_units"].as_u64().unwrap() > 0);
    for library in ["nvrtc", "cublas", "cufft", "cusolver"] {
        let library = &report[library];
        assert_ne!(library["version"].is_string(), library["error"].is_string());
    }
}

#[test]
fn the_report_is_given_even_if_the_chosen_card_is_missing() {
    let run = Sandbox::new().run("devices --device cuda:99 --json");
    assert_eq!(run.status, Some(0));
    assert_eq!(run.reports()[0]["device"], "cuda:99");
    assert_mentions(&run.stderr, &["cuda:99 cannot be used"]);
}

#[test]
fn auto_says_in_one_line_why_it_chose_the_cpu() {
    let run = Run::of(without_gpus(&Sandbox::new(), WORK).env_remove("WARPLINE_DEVICE"));
    assert_eq!(run.reports()[0]["device"], "cpu");
    assert_eq!(run.stderr.lines().count(), 1);
    assert_mentions(&run.stderr, &["using the CPU: "]);
}

#[test]
fn the_best_device_agrees_with_the_cpu() {
    let sandbox = Sandbox::new();
    sandbox.report("gradients --random 1021x67 --dx best.npy --device auto");
    sandbox.report("gradients --random 1021x67 --dx cpu.npy --device cpu");
    assert_eq!(sandbox.load("best.npy"), sandbox.load("cpu.npy"));
}

#[test]
fn all_devices_agree_with_the_cpu_in_bands() {
    let sandbox = Sandbox::new();
    let work = "gradients --random 1021x2067 --memory-limit 1MiB";
    let all = sandbox.report(&format!("{work} --dy all.npy --device all"));
    let cpu = sandbox.report(&format!("{work} --dy cpu.npy --device cpu"));
    assert_eq!(all["device"], "all");
    assert_eq!((&all["dx"], &all["dy"]), (&cpu["dx"], &cpu["dy"]));
    assert_eq!(sandbox.load("all.npy"), sandbox.load("cpu.npy"));
}

#[test]
#[ignore = "needs two cards, which `warpline-emulate --cards 2` can play"]
fn two_cards_agree_with_the_cpu() {
    let sandbox = Sandbox::new();
    let work = "gradients --random 1021x2067 --memory-limit 1MiB";
    let cpu = sandbox.report(&format!("{work} --dy cpu.npy --device cpu"));
    assert_eq!(sandbox.report(&format!("{work} --device cuda:1"))["dx"], cpu["dx"]);
    let all = sandbox.report(&format!("{work} --dy all.npy --device all"));
    assert_eq!((&all["dx"], &all["dy"]), (&cpu["dx"], &cpu["dy"]));
    assert_eq!(sandbox.load("all.npy"), sandbox.load("cpu.npy"));
}

#[test]
fn all_is_the_cpu_without_a_gpu() {
    let run = Run::of(without_gpus(&Sandbox::new(), WORK).env("WARPLINE_DEVICE", "all"));
    assert_eq!(run.reports()[0]["device"], "all");
    assert_eq!(run.stderr.lines().count(), 1);
    assert_mentions(&run.stderr, &["using the CPU: "]);
}

#[test]
fn other_commands_refuse_all_as_a_flag_and_take_it_for_auto_in_the_variable() {
    let sandbox = Sandbox::with("in.obj", b"v 1 1 0\n");
    for work in ["devices --json", "twist in.obj -o out.obj --angle 1 --json"] {
        let message = sandbox.failure(2, sandbox.command(work).args(["--device", "all"]));
        assert_mentions(&message, &["only gradients"]);
        let run = Run::of(without_gpus(&sandbox, work).env("WARPLINE_DEVICE", "all"));
        assert_eq!(run.reports()[0]["device"], "cpu");
    }
}

#[test]
fn cuda_never_falls_back() {
    let sandbox = Sandbox::new();
    let work = || without_gpus(&sandbox, &format!("{WORK} --dx dx.npy"));
    sandbox.failure(1, work().args(["--device", "cuda"]));
    sandbox.failure(1, work().env("WARPLINE_DEVICE", "cuda:0"));
}

#[test]
fn the_variable_counts_only_without_the_flag() {
    let sandbox = Sandbox::new();
    let work = |variable| {
        let mut command = sandbox.command(WORK);
        command.env("WARPLINE_DEVICE", variable);
        command
    };
    let run = Run::of(work("abacus").args(["--device", "cpu"]));
    assert_eq!((run.status, run.stderr.as_str()), (Some(0), ""));
    assert_eq!(Run::of(&mut work("")).status, Some(0));
    let message = sandbox.failure(2, &mut work("abacus"));
    assert_mentions(&message, &["abacus", "WARPLINE_DEVICE"]);
}

#[test]
fn timings_name_every_phase_on_standard_error() {
    let run = Sandbox::new().run(&format!("--timings {WORK}"));
    assert_eq!(run.reports().len(), 1);
    let phases = ["read", "compile", "upload", "run", "download", "write"];
    assert_mentions(&run.stderr, &phases);
}
