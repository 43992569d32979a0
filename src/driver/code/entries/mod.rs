//! The kernels that a cubin or PTX holds. The oldest drivers cannot list them.

mod cubin;
pub(crate) mod fatbin;
mod ptx;

pub(crate) use ptx::variables_in_use;

use crate::error::{Result, ensure, error};

#[derive(Debug, PartialEq)]
pub(crate) struct Entry {
    /// As the driver knows it: mangled, unless it is `extern "C"`.
    pub symbol: String,
    pub parameter_sizes: Vec<usize>,
}

/// It also makes sure that the driver, which is given no length, would not read past the end.
pub(crate) fn entries(code: &[u8]) -> Result<Vec<Entry>> {
    if code.starts_with(b"\x7fELF") {
        let damaged = || error!(InvalidArgument, "the cubin is cut short or damaged; rebuild it");
        return cubin::entries(code).ok_or_else(damaged);
    }
    let text = String::from_utf8_lossy(code);
    ensure!(
        text.contains(".version") && !text.trim_end_matches('\0').contains('\0'),
        InvalidArgument,
        "the code is neither PTX, a cubin nor a fatbin; make it with nvcc's -ptx, -cubin or -fatbin"
    );
    ptx::entries(&text).ok_or_else(|| {
        error!(InvalidArgument, "the PTX has a damaged list of parameters; rebuild it")
    })
}

/// A symbol as C++ writes it, or as it is if it is not mangled.
pub(crate) fn demangled(symbol: &str) -> String {
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    let parsed = symbol.starts_with("_Z").then(|| cpp_demangle::Symbol::new(symbol).ok());
    let name = parsed.flatten().and_then(|parsed| parsed.demangle_with_options(&options).ok());
    name.unwrap_or_else(|| symbol.to_owned())
}
