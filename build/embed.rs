//! Writes the statics that src/driver/code/embedded.rs includes.

use std::fmt::Write;
use std::path::Path;

use crate::nvcc::{Arch, Build};
use crate::sources::{Module, ROOT, Sources};
use crate::{Result, pack};

pub fn rust_source(
    sources: &Sources,
    build: &std::result::Result<Build, &str>,
    out_dir: &Path,
) -> Result<String> {
    let source = |file: &str| {
        format!(r#"include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/{ROOT}/{file}"))"#)
    };
    let output =
        |file: &str| format!(r#"include_bytes!(concat!(env!("OUT_DIR"), "/{file}.deflate"))"#);
    let version = |number: u32| format!("Version::from_arch({number})");
    let cubin = |arch: &Arch| {
        let (arch, is_specific) = (version(arch.number), arch.suffix == "a");
        format!("super::route::Cubin {{ arch: {arch}, is_specific: {is_specific} }},")
    };

    let mut code = String::from("pub(super) static BUILD: Result<Build, &str> = ");
    match build {
        Ok(build) => writeln!(
            code,
            "Ok(Build {{ toolkit: Version::new{:?}, ptx: {}, cubins: &[{}] }});",
            build.toolkit,
            version(build.ptx_arch),
            String::from_iter(build.cubin_archs.iter().map(cubin)),
        )?,
        Err(reason) => writeln!(code, "Err({reason:?});")?,
    }

    code.push_str("pub(crate) static HEADERS: &[(&str, &str)] = &[");
    for file in &sources.headers {
        write!(code, "({file:?}, {}),", source(file))?;
    }
    code.push_str("];\n");

    for (index, Module { file, name }) in sources.modules.iter().enumerate() {
        let (mut ptx, mut cubins) = (String::new(), String::new());
        if let Ok(build) = build {
            for &arch in &build.ptx_archs_of[index] {
                let file = format!("{name}.compute_{arch}.ptx");
                let (pieces, arch, packed) =
                    (pack::ptx(&out_dir.join(&file))?, version(arch), output(&file));
                write!(ptx, "Ptx {{ arch: {arch}, pieces: &{pieces:?}, packed: {packed} }},")?;
            }
            for arch in &build.cubin_archs {
                let file = format!("{name}.{arch}.cubin");
                pack::cubin(&out_dir.join(&file))?;
                write!(cubins, "{},", output(&file))?;
            }
        }
        writeln!(
            code,
            "pub(crate) static {name}: Embedded = Embedded {{ index: {index}, file: {file:?}, \
             source: {}, ptx: &[{ptx}], cubins: &[{cubins}] }};",
            source(file),
        )?;
    }
    let all = Vec::from_iter(sources.modules.iter().map(|module| format!("&{}", module.name)));
    writeln!(code, "pub(super) const MODULES: usize = {};", all.len())?;
    writeln!(
        code,
        "#[cfg(test)] pub(super) static ALL: [&Embedded; MODULES] = [{}];",
        all.join(", ")
    )?;
    Ok(code)
}
