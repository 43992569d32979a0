//! Dense and sparse matrices, in .npy, Matrix Market and SciPy's .npz files.

mod market;
mod npz;
mod zip;

use std::borrow::Cow;

use anyhow::{Result, bail, ensure};
use warpline::ndarray::{CowArray, IxDyn};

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

impl<'a> SparseFile<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        match Content::of(bytes)? {
            Content::Npz => Ok(Self::Npz(Npz::parse(bytes)?)),
            Content::Market(market) if market.is_sparse() => Ok(Self::Market(market)),
            Content::Market(_) | Content::Npy => bail!(
                "the matrix is dense; save A as sparse, with scipy.sparse.save_npz or as a \
                 coordinate Matrix Market file"
            ),
        }
    }

    pub fn shape(&self) -> (usize, usize) {
        match self {
            Self::Market(market) => market.shape,
            Self::Npz(npz) => npz.shape,
        }
    }

    pub fn is_single_precision(&self) -> bool {
        matches!(self, Self::Npz(npz) if npz.scalar == Scalar::F32)
    }
}

/// A file that is read as a dense matrix or vector.
pub enum DenseFile<'a> {
    Market(Market<'a>),
    Npy(npy::Array<'a>),
}

impl<'a> DenseFile<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        match Content::of(bytes)? {
            Content::Market(market) => Ok(Self::Market(market)),
            Content::Npz => bail!("B cannot be an .npz; save it as .npy or Matrix Market"),
            Content::Npy => {
                let array = npy::parse(bytes)?;
                let shape = &array.shape;
                ensure!(
                    matches!(shape.len(), 1 | 2),
                    "B is a matrix or a vector, but the shape is {shape:?}"
                );
                Ok(Self::Npy(array))
            }
        }
    }

    /// One side or two.
    pub fn shape(&self) -> Vec<usize> {
        match self {
            Self::Market(market) => vec![market.shape.0, market.shape.1],
            Self::Npy(array) => array.shape.clone(),
        }
    }

    pub fn is_single_precision(&self) -> bool {
        matches!(self, Self::Npy(array) if array.values.scalar == Scalar::F32)
    }

    pub fn to_native<T: Native + std::ops::AddAssign>(&self) -> Result<CowArray<'a, T, IxDyn>> {
        match self {
            Self::Market(market) => Ok(market.to_dense()?.into_dyn().into()),
            Self::Npy(array) => array.to_native(),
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
