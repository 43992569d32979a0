//! Compiles `cuda/*.cu` with nvcc, where there is one, and embeds the results and the sources.
//!
//! It never looks for a GPU, and it fails only under `WARPLINE_KERNELS=embedded`.

use std::env;
use std::ffi::OsStr;
use std::fmt::Write as _;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// The oldest architecture that the kernels are written for. Its cubin also serves a K80, whose
/// last driver refuses the PTX of its last toolkit.
const KEPLER: u32 = 35;

/// What nvcc made of every module. Architectures are numbered as nvcc does: 75 is 7.5.
struct Build {
    toolkit: (u32, u32),
    ptx_arch: u32,
    cubin_archs: Vec<u32>,
}

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=cuda");
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    let modules = stems_with_extension("cu")?;
    let mode = tracked_variable("WARPLINE_KERNELS").unwrap_or_default();

    let build = if mode == "nvrtc" || tracked_variable("DOCS_RS").is_some() {
        Err("nvcc was turned off for this build")
    } else if let Some(nvcc) = find_nvcc() {
        compile_all(&nvcc, &modules, &out_dir).map_err(|error| {
            for line in format!("{} failed: {error}", nvcc.display()).lines() {
                println!("cargo::warning={line}");
            }
            "nvcc failed in this build"
        })
    } else {
        Err("this build found no nvcc")
    };
    if let (Err(reason), true) = (&build, mode == "embedded") {
        return Err(format!("WARPLINE_KERNELS is embedded, but {reason}").into());
    }
    fs::write(out_dir.join("embedded.rs"), rust_source(&modules, &build)?)?;
    Ok(())
}

fn tracked_variable(name: &str) -> Option<std::ffi::OsString> {
    println!("cargo::rerun-if-env-changed={name}");
    env::var_os(name).filter(|value| !value.is_empty())
}

fn stems_with_extension(extension: &str) -> Result<Vec<String>> {
    let mut stems = Vec::new();
    for entry in fs::read_dir("cuda")? {
        let path = entry?.path();
        let stem = path.file_stem().and_then(OsStr::to_str).unwrap_or(".");
        // Editors and macOS leave hidden companions beside source files.
        if path.extension() == Some(extension.as_ref()) && !stem.starts_with('.') {
            stems.push(stem.to_owned());
        }
    }
    stems.sort();
    Ok(stems)
}

fn find_nvcc() -> Option<PathBuf> {
    if let Some(chosen) = tracked_variable("WARPLINE_NVCC") {
        return Some(chosen.into());
    }
    let homes = ["CUDA_HOME", "CUDA_PATH"].map(tracked_variable);
    let homes = homes.iter().flatten().map(|home| Path::new(home).join("bin"));
    let path = env::var_os("PATH").unwrap_or_default();
    homes
        .chain(env::split_paths(&path))
        .chain(["/usr/local/cuda/bin".into()])
        .map(|folder| folder.join(format!("nvcc{}", env::consts::EXE_SUFFIX)))
        .find(|nvcc| nvcc.is_file())
}

fn run(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    let printed = String::from_utf8_lossy(&output.stdout).into_owned();
    let complaints = String::from_utf8_lossy(&output.stderr);
    if !output.status.success() {
        return Err(format!("{complaints}{printed}").into());
    }
    for line in complaints.lines() {
        println!("cargo::warning={line}");
    }
    Ok(printed)
}

fn toolkit_version(nvcc: &Path) -> Result<(u32, u32)> {
    let banner = run(Command::new(nvcc).arg("--version"))?;
    let version = banner.split("release ").nth(1).and_then(|rest| {
        let (major, minor) = rest.split(',').next()?.split_once('.')?;
        Some((major.parse().ok()?, minor.parse().ok()?))
    });
    Ok(version.ok_or("--version names no release")?)
}

/// Reads `sm_86`, `compute_86`, `86` or `8.6`.
fn parse_arch(word: &str) -> Option<u32> {
    word.rsplit('_').next()?.replace('.', "").parse().ok()
}

fn compile_all(nvcc: &Path, modules: &[String], out_dir: &Path) -> Result<Build> {
    let listing = run(Command::new(nvcc).arg("--list-gpu-arch"))?;
    let mut known: Vec<u32> = listing.split_whitespace().filter_map(parse_arch).collect();
    known.retain(|&arch| arch >= KEPLER);

    let mut cubin_archs = Vec::from_iter(known.contains(&KEPLER).then_some(KEPLER));
    let wanted = tracked_variable("WARPLINE_CUDA_ARCHS").unwrap_or_default();
    let wanted = wanted.to_string_lossy().replace([',', ';'], " ");
    for word in wanted.split_whitespace() {
        match parse_arch(word).filter(|arch| known.contains(arch)) {
            Some(arch) if cubin_archs.contains(&arch) => {}
            Some(arch) => cubin_archs.push(arch),
            None => println!("cargo::warning=WARPLINE_CUDA_ARCHS: {word} is not among {known:?}"),
        }
    }
    let build = Build {
        toolkit: toolkit_version(nvcc)?,
        ptx_arch: *known.iter().min().ok_or("it lists no architecture")?,
        cubin_archs,
    };
    thread::scope(|scope| {
        let build = &build;
        let start = |module| scope.spawn(move || compile(nvcc, module, build, out_dir));
        let jobs: Vec<_> = modules.iter().map(String::as_str).map(start).collect();
        jobs.into_iter().try_for_each(|job| job.join().map_err(|_| "a compiler thread panicked")?)
    })?;
    Ok(build)
}

fn compile(nvcc: &Path, module: &str, build: &Build, out_dir: &Path) -> Result<()> {
    let translate = |form: &str, arch: String, input: &Path, output: &Path| {
        run(Command::new(nvcc)
            .args(["-std=c++17", "-Wno-deprecated-gpu-targets", form, "-arch", &arch])
            .args([input, "-o".as_ref(), output]))
    };
    let source = Path::new("cuda").join(format!("{module}.cu"));
    let ptx = out_dir.join(format!("{module}.ptx"));
    translate("-ptx", format!("compute_{}", build.ptx_arch), &source, &ptx)?;
    for arch in &build.cubin_archs {
        let cubin = out_dir.join(format!("{module}.{arch}.cubin"));
        translate("-cubin", format!("sm_{arch}"), &ptx, &cubin)?;
    }
    Ok(())
}

/// The statics that src/driver/embedded.rs includes.
fn rust_source(modules: &[String], build: &std::result::Result<Build, &str>) -> Result<String> {
    let source = |file: &str| {
        format!(r#"include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/cuda/{file}"))"#)
    };
    let output = |file: String| format!(r#"include_bytes!(concat!(env!("OUT_DIR"), "/{file}"))"#);
    let arch = |arch: &u32| format!("crate::Version::from_arch({arch})");

    let mut code = String::from("pub(super) static BUILD: Result<Build, &str> = ");
    match build {
        Ok(build) => writeln!(
            code,
            "Ok(Build {{ toolkit: crate::Version::new{:?}, ptx: {}, cubins: &[{}] }});",
            build.toolkit,
            arch(&build.ptx_arch),
            Vec::from_iter(build.cubin_archs.iter().map(arch)).join(", "),
        )?,
        Err(reason) => writeln!(code, "Err({reason:?});")?,
    }

    code.push_str("pub(crate) static HEADERS: &[(&str, &str)] = &[");
    for header in stems_with_extension("cuh")? {
        let file = format!("{header}.cuh");
        write!(code, "({file:?}, {}),", source(&file))?;
    }
    code.push_str("];\n");

    for (index, module) in modules.iter().enumerate() {
        let (mut ptx, mut cubins) = ("&[]".to_owned(), String::new());
        if let Ok(build) = build {
            ptx = output(format!("{module}.ptx"));
            for arch in &build.cubin_archs {
                write!(cubins, "{},", output(format!("{module}.{arch}.cubin")))?;
            }
        }
        let (name, file) = (module.to_uppercase(), format!("{module}.cu"));
        writeln!(
            code,
            "pub(crate) static {name}: Embedded = Embedded {{ index: {index}, file: {file:?}, \
             source: {}, ptx: {ptx}, cubins: &[{cubins}] }};",
            source(&file),
        )?;
    }
    let all = Vec::from_iter(modules.iter().map(|name| format!("&{}", name.to_uppercase())));
    writeln!(code, "pub(super) const MODULES: usize = {};", all.len())?;
    writeln!(
        code,
        "#[cfg(test)] pub(super) static ALL: [&Embedded; MODULES] = [{}];",
        all.join(", ")
    )?;
    Ok(code)
}
