//! The build script, run by cargo in a small crate, with a mock of nvcc.

#![cfg(target_os = "linux")]

mod project;

use std::process::Command;

use crate::project::Project;

const ALL: [&str; 3] = ["compute/add.cu", "ops/image/blur.cu", "plain.cu"];

#[test]
fn subfolders_are_embedded_and_only_what_changed_is_recompiled() {
    let project = Project::new("changes");
    assert_eq!(project.compiled_by(&mut project.build()), ALL);
    let embedded = project.embedded();
    assert!(
        embedded
            .contains(r#"static BLUR: Embedded = Embedded { index: 1, file: "ops/image/blur.cu""#)
    );
    assert!(embedded.contains(r#"("compute/map.cuh", "#) && !embedded.contains("user/"));
    assert!(project.calls().iter().all(|call| call.contains("-I cuda ")));

    for (edited, recompiled) in
        [("plain.cu", &ALL[2..]), ("compute/pack.cuh", &ALL[..2]), ("user/extra.cu", &[])]
    {
        project.write(&format!("cuda/{edited}"), "// edited");
        assert_eq!(project.compiled_by(&mut project.build()), recompiled, "{edited}");
    }
    assert_eq!(project.compiled_by(project.build().env("NVCC_APPEND_FLAGS", "-G")), ALL);

    project.write("cuda/ops/add.cu", "");
    let complaint = String::from_utf8(project.build().output().unwrap().stderr).unwrap();
    assert!(complaint.contains("compute/add.cu and ops/add.cu"), "{complaint}");
}

#[test]
fn a_module_gets_ptx_for_each_known_architecture_that_it_has_a_path_for() {
    let project = Project::new("paths");
    project.write("cuda/compute/pack.cuh", "#if __CUDA_ARCH__ >= 900\n#elif __CUDA_ARCH__ >= 600");
    project.write("cuda/plain.cu", "#if __CUDA_ARCH__ >= 1200");
    let twice = [ALL[0], ALL[0], ALL[1], ALL[1], ALL[2]];
    assert_eq!(project.compiled_by(project.build().env("WARPLINE_CUDA_ARCHS", "90")), twice);
    let cubins = Vec::from_iter(project.calls().into_iter().filter(|it| it.contains("-cubin")));
    let from = |ptx| cubins.iter().filter(|call| call.contains(ptx)).count();
    assert_eq!([from(".compute_90.ptx"), from("PLAIN.compute_75.ptx")], [2, 1]);
}

#[test]
fn each_kernel_is_compressed_apart_from_what_lies_between_them() {
    let project = Project::new("pieces");
    let pieces = [
        ("", ".version 7.0\n"),
        ("a", ".visible .entry a(.param .u8 x)\n{\n{\nmov {x, y};\n}\n}"),
        ("", "\n.func f()\n{\n}\n"),
        ("ab", ".visible .entry ab()\n{\n}"),
        ("", "\n.global .u8 t[1] = {1};"),
    ];
    project.write("cuda/plain.cu", &pieces.map(|it| it.1).concat());
    project.compiled_by(&mut project.build());
    let listed = pieces.map(|(name, text)| {
        (name, miniz_oxide::deflate::compress_to_vec(text.as_bytes(), 6).len())
    });
    assert!(project.embedded().contains(&format!("{listed:?}")), "{}", project.embedded());
}

#[test]
fn no_more_compilers_run_at_once_than_cargo_allows() {
    for jobs in [1, 2] {
        let project = Project::new(&format!("jobs{jobs}"));
        project.write("company", &jobs.to_string());
        assert_eq!(project.compiled_by(project.build().arg(format!("--jobs={jobs}"))), ALL);
        assert_eq!(project.most_at_once(), jobs);
    }
}

#[test]
fn naming_an_nvcc_rebuilds_even_if_it_is_installed_afterwards() {
    let project = Project::new("advice");
    let (installed, away) = (project.nvcc(), project.path("away"));
    // A package's files keep their old times, as this one does.
    std::fs::rename(&installed, &away).unwrap();
    project.compiled_by(project.build().env_remove("WARPLINE_NVCC").env("CUDA_HOME", "absent"));
    assert!(project.compiled_by(&mut project.build()).is_empty());
    assert!(project.embedded().contains("nvcc failed in this build"));
    std::fs::rename(&away, &installed).unwrap();
    assert_eq!(project.compiled_by(&mut project.build()), ALL);
    let rebuilt = project.build().arg("--verbose").output().unwrap().stderr;
    assert!(String::from_utf8_lossy(&rebuilt).contains("Fresh advice"));
}

#[test]
fn an_architecture_can_have_a_suffix() {
    let project = Project::new("suffixes");
    let output = project.build().env("WARPLINE_CUDA_ARCHS", "9.0a,75;75a").output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("nvcc has no 75a"));
    let count = |arch| project.calls().iter().filter(|call| call.contains(arch)).count();
    assert_eq!([count("-arch sm_90a "), count("-arch sm_75 "), count("-cubin")], [3, 3, 6]);
    // A T4 keeps fewer threads resident than the PTX asks for, so its cubin starts from the source.
    assert_eq!([count("sm_75 -DRESIDENT_THREADS=1024 cuda/"), count("RESIDENT")], [3, 3]);
    assert!(project.embedded().contains("from_arch(90), is_specific: true"));
    assert!(project.embedded().contains("from_arch(75), is_specific: false"));
}

#[test]
fn the_host_compiler_can_be_chosen_and_cl_is_found_on_windows() {
    let project = Project::new("host");
    assert_eq!(project.compiled_by(project.build().env("NVCC_CCBIN", "g++-11")), ALL);
    assert!(project.calls().iter().all(|call| call.contains("-ccbin g++-11 ")));

    // Away from Windows' registry, Visual Studio is found only through these variables.
    project.write("studio/cl.exe", "");
    let mut script = Command::new(project.script());
    script.current_dir(project.path("")).env_remove("WARPLINE_KERNELS").env_remove("NVCC_CCBIN");
    script.env("HOST", "x86_64-pc-windows-msvc").env("WARPLINE_NVCC", project.nvcc());
    script.envs(["OUT_DIR", "VCINSTALLDIR", "VSINSTALLDIR"].map(|it| (it, project.path("studio"))));
    assert_eq!(project.compiled_by(script.env_remove("CARGO_MAKEFLAGS")), ALL);
    let option = format!("-ccbin {} ", project.path("studio/cl.exe").display());
    assert!(project.calls().iter().all(|call| call.contains(&option)), "{:?}", project.calls());
}
