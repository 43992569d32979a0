//! The toolkit's headers, such as `<cuda_fp16.h>`, and those of ours that are searched with them.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::Version;
use crate::driver::library::roots_near;
use crate::error::{Result, error};

/// The include folders of every installation of NVRTC's major version, its own first.
pub(super) fn folders(library: &Path, version: Version) -> Vec<PathBuf> {
    let wheel = format!("cu{}/include", version.major());
    let target = format!("targets/{}-linux/include", std::env::consts::ARCH);
    // The first folder of each has the runtime's header, which gives the version of them all.
    let layouts = [
        &["include"][..],
        &["Library/include"],
        &[&target],
        &["targets/sbsa-linux/include"],
        &[&wheel],
        &["cuda_runtime/include", "cuda_nvcc/include", "cuda_cccl/include", "curand/include"],
    ];
    let (mut folders, mut seen) = (Vec::new(), HashSet::new());
    for root in roots_near(library) {
        for layout in
            layouts.iter().filter(|it| major_of(&root.join(it[0])) == Some(version.major()))
        {
            folders
                .extend(layout.iter().flat_map(|it| [root.join(it), root.join(it).join("cccl")]));
        }
    }
    folders.retain(|folder| {
        folder.to_str().is_some() && folder.canonicalize().is_ok_and(|real| seen.insert(real))
    });
    folders
}

fn major_of(folder: &Path) -> Option<u32> {
    let text = fs::read_to_string(folder.join("cuda_runtime_api.h")).ok()?;
    let number = text.split_once("#define CUDART_VERSION")?.1.split_whitespace().next()?;
    Some(number.parse::<u32>().ok()? / 1000)
}

/// Changes when a package is installed, upgraded or removed there. The folders hold thousands of
/// files that include each other, too many to read for each look into the cache.
pub(super) fn fingerprint(folders: &[PathBuf]) -> String {
    let entries =
        folders.iter().flat_map(|folder| folder.read_dir().into_iter().flatten().flatten());
    let mut stamps = Vec::from_iter(entries.map(|entry| {
        let stamp = fs::metadata(entry.path()).ok().map(|it| (it.len(), it.modified().ok()));
        (entry.path(), stamp)
    }));
    stamps.sort();
    format!("{folders:?} {stamps:?}")
}

/// Puts headers in a folder. In memory they would hide every file of the same name, even the
/// `"limits"` that libcu++ means to find beside itself.
pub(super) fn written_out(headers: &[(&str, &str)]) -> Result<TempDir> {
    let write = || {
        let folder = tempfile::Builder::new().prefix("warpline-headers").tempdir()?;
        for (name, text) in headers {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap_or(folder.path()))?;
            fs::write(path, text)?;
        }
        std::io::Result::Ok(folder)
    };
    write().map_err(|cause| error!(Io, "cannot write headers to a temporary folder: {cause}"))
}

/// What to do about a header that the log says is missing.
pub(super) fn advice(log: &str, version: Version) -> Option<String> {
    let header = log.split_once("open source file \"")?.1.split('"').next()?;
    let packages = match version.major() {
        major @ ..13 => {
            let [runtime, nvcc, cccl] =
                ["runtime", "nvcc", "cccl"].map(|it| format!("nvidia-cuda-{it}-cu{major}"));
            format!("{runtime} {nvcc} {cccl} nvidia-curand-cu{major}")
        }
        // Their minor versions do not keep step with NVRTC's.
        major => {
            let [runtime, crt, cccl] =
                ["runtime", "crt", "cccl"].map(|it| format!("\"nvidia-cuda-{it}=={major}.*\""));
            format!("{runtime} {crt} {cccl} nvidia-curand")
        }
    };
    Some(format!(
        "If {header} is one of the toolkit's headers, install those of CUDA {version} (pip install \
         {packages}). If it is yours, give its folder to Source::include_path. If it is for host \
         code, take it out"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headers_of_the_librarys_version_are_found_in_every_layout() {
        let pip_12 = ["cuda_runtime/include", "cuda_cccl/include", "curand/include"];
        for (library, major, includes) in [
            ("lib64", 13, &["include", "include/cccl"][..]),
            ("bin/x64", 13, &["include"]),
            ("Library/bin", 12, &["Library/include"]),
            ("cu13/lib", 13, &["cu13/include", "cu13/include/cccl"]),
            ("cuda_nvrtc/lib", 12, &pip_12),
        ] {
            let root = tempfile::tempdir().unwrap();
            let includes = Vec::from_iter(includes.iter().map(|it| root.path().join(it)));
            let library = root.path().join(library);
            includes.iter().chain([&library]).for_each(|it| fs::create_dir_all(it).unwrap());
            fs::write(library.join("nvrtc"), "").unwrap();
            let version = format!("#define CUDART_VERSION  {major}020\n");
            fs::write(includes[0].join("cuda_runtime_api.h"), version).unwrap();
            let found = |major| folders(&library.join("nvrtc"), Version::new(major, 0));
            assert!(found(major).starts_with(&includes), "{:?}", found(major));
            assert!(!found(11).contains(&includes[0]));

            let before = fingerprint(&includes);
            fs::write(includes[0].join("curand.h"), "").unwrap();
            assert_ne!(fingerprint(&includes), before);
        }
    }
}
