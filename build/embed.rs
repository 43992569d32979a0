//! Writes the statics that src/driver/code/embedded.rs includes.

use std::fmt::{self, Write};

use crate::nvcc::{Arch, Build};
use crate::sources::{Module, ROOT, Sources};

pub fn rust_source(sources: &Sources, build: &Result<Build, &str>) -> Result<String, fmt::Error> {
    let source = |file: &str| {
        format!(r#"include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/{ROOT}/{file}"))"#)
    };
    let output = |form: &str, file: String| {
        format!(r#"include_{form}!(concat!(env!("OUT_DIR"), "/{file}"))"#)
    };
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
                let text = output("str", format!("{name}.compute_{arch}.ptx"));
                write!(ptx, "({}, {text}),", version(arch))?;
            }
            for arch in &build.cubin_archs {
                write!(cubins, "{},", output("bytes", format!("{name}.{arch}.cubin")))?;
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
