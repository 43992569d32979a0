//! `warpline._native`: the library's operations on DLPack tensors. The Python files beside it give
//! them SciPy's and NumPy's signatures, and allocate their results.

mod array;
mod card;
mod dtype;
mod error;
mod filters;
mod geometry;
mod gradients;
mod images;
mod loans;
mod masks;
mod numbers;
mod regions;
mod run;
mod sparse;
mod twist;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::array::Array;
    #[pymodule_export]
    use crate::card::{add_python_folders, devices, stream};
    #[pymodule_export]
    use crate::filters::{box_filter, combine, correlate, gaussian, rank, separable};
    #[pymodule_export]
    use crate::geometry::{
        affine, remap, resize, rotate, rotated_size, shift, spline, warp_each, zoom,
    };
    #[pymodule_export]
    use crate::gradients::{box_counts, gradients};
    #[pymodule_export]
    use crate::loans::trim;
    #[pymodule_export]
    use crate::masks::{Binary, distance, label};
    #[pymodule_export]
    use crate::numbers::{argsort, bincount, convert, copy, histogram, min_max, quantiles, sort};
    #[pymodule_export]
    use crate::regions::{measure, slices};
    #[pymodule_export]
    use crate::sparse::Sparse;
    #[pymodule_export]
    use crate::twist::twist;
}
