//! What the image operations share.

use warpline::Border;

use crate::error::{Result, invalid};

/// One of SciPy's filter modes, and its constant.
type Mode = (String, f64);

pub fn border((name, constant): Mode) -> Result<Border> {
    Ok(match name.as_str() {
        "nearest" => Border::Nearest,
        "reflect" | "grid-mirror" => Border::Reflect,
        "mirror" => Border::Mirror,
        "wrap" | "grid-wrap" => Border::Wrap,
        "constant" | "grid-constant" => Border::Constant(constant),
        _ => return Err(invalid(format!("mode {name:?} is not one of SciPy's"))),
    })
}
