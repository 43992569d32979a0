//! NVRTC's command line: ours, then the user's flags.

use super::Unit;
use crate::driver::code::route::Target;
use crate::error::{Result, error};

const ARCH_OPTIONS: [&str; 2] = ["-arch", "--gpu-architecture"];

pub(super) struct Options {
    pub list: Vec<String>,
    /// What they make: `CUBIN` or `PTX`.
    pub product: &'static str,
    /// For the emulator, a comment to follow the PTX; see its `POSTSCRIPT`.
    pub postscript: Option<&'static str>,
}

impl Options {
    /// An architecture among the flags replaces the target's. A virtual one always gives PTX.
    pub fn new(unit: &Unit<'_>, target: Target) -> Result<Self> {
        let (chosen, flags) = split_off_arch(unit.flags);
        let (Target::Cubin(card) | Target::Ptx(card)) = target;
        let arch = chosen.map_or_else(|| format!("sm_{}", card.arch()), str::to_owned);
        let arch = match (target, arch.strip_prefix("sm_")) {
            (Target::Ptx(_), Some(number)) => format!("compute_{number}"),
            _ => arch,
        };
        let product = if arch.starts_with("compute_") { "PTX" } else { "CUBIN" };

        let mut list = vec![format!("-arch={arch}")];
        if !flags.iter().any(|flag| flag.trim_start_matches('-').starts_with("std")) {
            list.push("-std=c++17".into());
        }
        // Without it, NVRTC 11 takes generic lambdas for host code.
        list.push("-default-device".into());
        list.extend(unit.prelude.map(|prelude| format!("--pre-include={prelude}")));
        for path in unit.include_paths {
            let text = path.to_str().ok_or_else(|| {
                error!(InvalidArgument, "NVRTC takes only Unicode paths; rename {path:?}")
            })?;
            list.push(format!("--include-path={text}"));
        }
        list.extend(flags);
        Ok(Self { list, product, postscript: None })
    }

    /// The emulator runs PTX, and reports the source's lines. A user's source is assembled too, for
    /// the assembler's errors and its count of registers. Ours needs neither, which saves a quarter.
    pub fn for_emulator(mut self, unit: &Unit<'_>) -> Self {
        self.list.retain(|flag| !["-lineinfo", "--generate-line-info"].contains(&flag.as_str()));
        self.list.push("-lineinfo".into());
        let is_users = unit.prelude.is_some();
        match is_users {
            true if self.product == "CUBIN" => self.list.push("--ptxas-options=-v".into()),
            true => {}
            false => self.list[0] = self.list[0].replace("=sm_", "=compute_"),
        }
        let postscript = Some(match unit.expressions {
            _ if is_users => "// warpline: ",
            [] => "// warpline: generated",
            _ => "// warpline: built in",
        });
        Self { product: "PTX", postscript, ..self }
    }
}

/// The last architecture that the flags name, unless that is nvcc's `native`, and the other flags.
fn split_off_arch(flags: &[String]) -> (Option<&str>, Vec<String>) {
    let (mut arch, mut others, mut flags) = (None, Vec::new(), flags.iter());
    while let Some(flag) = flags.next() {
        let value = match flag.trim().split_once(['=', ' ']) {
            Some((option, value)) if ARCH_OPTIONS.contains(&option) => Some(value),
            None if ARCH_OPTIONS.contains(&flag.trim()) => flags.next().map(String::as_str),
            _ => None,
        };
        match value {
            Some(value) => arch = Some(value.trim()),
            None => others.push(flag.clone()),
        }
    }
    (arch.filter(|&arch| arch != "native"), others)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Version;

    #[test]
    fn a_flag_replaces_the_architecture_however_it_is_spelt() {
        let (cubin, ptx) = (Target::Cubin(Version::new(9, 0)), Target::Ptx(Version::new(9, 0)));
        for (flags, target, arch, product) in [
            (&[][..], cubin, "sm_90", "CUBIN"),
            (&[], ptx, "compute_90", "PTX"),
            (&["-arch=sm_90a"], cubin, "sm_90a", "CUBIN"),
            (&["-arch=sm_90a"], ptx, "compute_90a", "PTX"),
            (&["--gpu-architecture=compute_80"], cubin, "compute_80", "PTX"),
            (&["-arch sm_75", "-arch", "sm_86"], cubin, "sm_86", "CUBIN"),
            (&["-arch=native"], cubin, "sm_90", "CUBIN"),
        ] {
            let flags = Vec::from_iter(flags.iter().chain(&["-DN=1"]).map(|&it| it.to_owned()));
            let options = Options::new(&Unit { flags: &flags, ..Unit::default() }, target).unwrap();
            assert_eq!(
                options.list.join(" "),
                format!("-arch={arch} -std=c++17 -default-device -DN=1")
            );
            assert_eq!(options.product, product);
        }
    }
}
