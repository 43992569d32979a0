//! Dense and sparse matrices, in .npy, Matrix Market and SciPy's .npz files.

mod market;
mod npz;
mod zip;

use std::borrow::Cow;
use std::ops::AddAssign;

use anyhow::{Result, bail, ensure};
use warpline::ndarray::{CowArray, IxDyn};
use warpline::num_complex::Complex;

use self::market::Market;
use self::npz::Npz;
use super::{Native, Scalar, npy, text};

/// The entries of a sparse matrix. Their indices count from 0.
pub struct Entries<'a, T: Clone, I: Clone> {
    pub rows: Rows<'a, I>,
    pub columns: Cow<'a, [I]>,
    pub values: Cow<'a, [T]>,
}

pub enum Rows<'a, I: Clone> {
    /// Where each row's entries start, and then where the last end.
    Starts(Cow<'a, [I]>),
    /// The row of each entry.
    Indices(Cow<'a, [I]>),
}

/// A file that holds a sparse matrix.
pub enum SparseFile<'a> {
    Market(Market<'a>),
    Npz(Npz<'a>),
}

/// A file that holds a matrix.
pub enum MatrixFile<'a> {
    Sparse(SparseFile<'a>),
    Dense(DenseFile<'a>),
}

impl<'a> MatrixFile<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        Ok(match Content::of(bytes)? {
            Content::Npz => Self::Sparse(SparseFile::Npz(Npz::parse(bytes)?)),
            Content::Market(market) if market.is_sparse() => {
                ensure!(!market.is_complex, "a sparse A cannot be complex; save it as dense");
                Self::Sparse(SparseFile::Market(market))
            }
            Content::Market(market) => Self::Dense(DenseFile::Market(market)),
            Content::Npy => {
                let numbers = npy::parse_numbers(bytes)?;
                let shape = numbers.shape();
                ensure!(shape.len() == 2, "A is a matrix, but the shape is {shape:?}");
                Self::Dense(DenseFile::Npy(numbers))
            }
        })
    }

    pub fn shape(&self) -> (usize, usize) {
        match self {
            Self::Sparse(SparseFile::Market(market)) => market.shape,
            Self::Sparse(SparseFile::Npz(npz)) => npz.shape,
            Self::Dense(dense) => (dense.shape()[0], dense.shape()[1]),
        }
    }

    pub fn is_single_precision(&self) -> bool {
        match self {
            Self::Sparse(SparseFile::Market(_)) => false,
            Self::Sparse(SparseFile::Npz(npz)) => npz.scalar == Scalar::F32,
            Self::Dense(dense) => dense.is_single_precision(),
        }
    }
}

/// A file that is read as a dense matrix or vector.
pub enum DenseFile<'a> {
    Market(Market<'a>),
    Npy(npy::Numbers<'a>),
}

impl<'a> DenseFile<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        match Content::of(bytes)? {
            Content::Market(market) => Ok(Self::Market(market)),
            Content::Npz => bail!("B cannot be an .npz; save it as .npy or Matrix Market"),
            Content::Npy => {
                let numbers = npy::parse_numbers(bytes)?;
                let shape = numbers.shape();
                ensure!(
                    matches!(shape.len(), 1 | 2),
                    "B is a matrix or a vector, but the shape is {shape:?}"
                );
                Ok(Self::Npy(numbers))
            }
        }
    }

    /// One side or two.
    pub fn shape(&self) -> Vec<usize> {
        match self {
            Self::Market(market) => vec![market.shape.0, market.shape.1],
            Self::Npy(numbers) => numbers.shape().to_vec(),
        }
    }

    pub fn is_single_precision(&self) -> bool {
        matches!(self, Self::Npy(numbers) if numbers.is_single_precision())
    }

    pub fn is_complex(&self) -> bool {
        match self {
            Self::Market(market) => market.is_complex,
            Self::Npy(numbers) => numbers.is_complex,
        }
    }

    /// The values of a file that is not complex.
    pub fn to_native<T: Native + AddAssign>(&self) -> Result<CowArray<'a, T, IxDyn>> {
        match self {
            Self::Market(market) => market.to_dense(|sum: &mut T, value| *sum += value.re),
            Self::Npy(numbers) => numbers.as_real()?.to_native(),
        }
    }

    pub fn to_complex<T: Native + AddAssign>(&self) -> Result<CowArray<'a, Complex<T>, IxDyn>> {
        match self {
            Self::Market(market) => market.to_dense(|sum: &mut Complex<T>, value| {
                sum.re += value.re;
                sum.im += value.im;
            }),
            Self::Npy(numbers) => numbers.to_complex(),
        }
    }
}

enum Content<'a> {
    Npy,
    Npz,
    Market(Market<'a>),
}

impl<'a> Content<'a> {
    fn of(bytes: &'a [u8]) -> Result<Self> {
        text::ensure_readable(bytes)?;
        if bytes.starts_with(npy::MAGIC) {
            Ok(Self::Npy)
        } else if bytes.starts_with(zip::MAGIC) {
            Ok(Self::Npz)
        } else if market::recognises(bytes) {
            Market::parse(bytes).map(Self::Market)
        } else {
            bail!("the content is not .npy or .npz, and does not start with %%MatrixMarket")
        }
    }
}
