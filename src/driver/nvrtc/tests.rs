//! These need an NVRTC but no GPU. `.ci/run` runs them with 11.8 and with 13.0.

use std::process::Command;

use super::*;
use crate::driver::embedded::ALL;
use crate::driver::library::path_in;

fn nvrtc() -> Nvrtc {
    Nvrtc::search().next().expect("no NVRTC was found")
}

#[test]
#[ignore = "needs NVRTC"]
fn every_module_compiles_for_the_oldest_card_and_for_hopper() {
    let nvrtc = nvrtc();
    let oldest = *nvrtc.architectures().iter().min().unwrap();
    for module in ALL {
        for arch in [oldest, Version::new(9, 0)] {
            let cubin = nvrtc.compile(&module.source(), Target::Cubin(arch), &Cache::none());
            assert!(cubin.unwrap().starts_with(b"\x7fELF"), "{}", module.file);
        }
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn output_is_cached_by_source_header_and_target() {
    let (nvrtc, folder) = (nvrtc(), tempfile::tempdir().unwrap());
    let cache = Cache::in_folder(folder.path().into());
    let compile = |header, arch| {
        let text = "#include \"n.cuh\"\n__global__ void k(int* p) { *p = N; }";
        let source = Source { file: "k.cu", text, headers: &[("n.cuh", header)] };
        nvrtc.compile(&source, Target::Ptx(Version::from_arch(arch)), &cache).unwrap()
    };
    let first = compile("#define N 1", 75);
    assert_eq!(compile("#define N 1", 75), first);
    assert_ne!(compile("#define N 2", 75), first);
    assert_ne!(compile("#define N 1", 80), first);
    assert_eq!(folder.path().read_dir().unwrap().count(), 3);
}

#[test]
#[ignore = "needs NVRTC"]
fn an_error_shows_its_file_and_line() {
    let source = Source { file: "wrong.cu", text: "\nint x = y;", headers: &[] };
    let error = nvrtc().compile(&source, Target::Ptx(Version::new(7, 5)), &Cache::none());
    assert!(error.unwrap_err().to_string().contains("wrong.cu(2)"));
}

/// ptxas itself refuses more registers or shared memory than the launch bounds leave on a GK210.
#[test]
#[ignore = "needs NVRTC 11, and its ptxas in WARPLINE_TEST_PTXAS"]
fn every_kernel_fits_a_gk210() {
    let ptxas = path_in("WARPLINE_TEST_PTXAS").expect("WARPLINE_TEST_PTXAS is not set");
    let (nvrtc, folder) = (nvrtc(), tempfile::tempdir().unwrap());
    for module in ALL {
        let ptx = nvrtc.compile(&module.source(), Target::Ptx(Version::new(3, 7)), &Cache::none());
        let ptx = String::from_utf8(ptx.unwrap()).unwrap();
        let (kernels, bounded) = (ptx.matches(".entry").count(), ptx.matches(".maxntid").count());
        assert!(kernels > 0 && kernels == bounded, "{} lacks launch bounds", module.file);

        std::fs::write(folder.path().join("module.ptx"), ptx.trim_end_matches('\0')).unwrap();
        let mut assemble = Command::new(&ptxas);
        assemble.current_dir(folder.path()).args(["-arch=sm_37", "-Werror", "module.ptx"]);
        let output = assemble.output().unwrap();
        let complaints = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{}: {complaints}", module.file);
    }
}
