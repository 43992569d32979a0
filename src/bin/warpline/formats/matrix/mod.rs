//! Dense and sparse matrices, in .npy, Matrix Market and SciPy's .npz files.

mod entries;
mod market;
mod npz;
mod zip;

use std::ops::AddAssign;

use anyhow::{Result, bail};
use warpline::ndarray::{CowArray, IxDyn};
use warpline::num_complex::Complex;

pub use self::entries::{Entries, Rows};
use self::market::Market;
use self::npz::Npz;
use super::npy::{self, Numbers};
use super::scalar::{Native, Scalar};
use crate::notes::Note;

const ONLY_SPARSE: &str = "an .npz is read only as a sparse matrix";

pub enum MatrixFile<'a> {
    Npy(Numbers<'a>),
    Npz(Npz<'a>),
    Market(Market<'a>),
}

impl<'a> MatrixFile<'a> {
    pub fn parse(bytes: &'a [u8], note: &Note<'_>) -> Result<Self> {
        if bytes.starts_with(npy::MAGIC) {
            npy::parse_numbers(bytes).map(Self::Npy)
        } else if bytes.starts_with(zip::MAGIC) {
            Npz::parse(bytes, note).map(Self::Npz)
        } else if market::recognises(bytes) {
            Market::parse(bytes).map(Self::Market)
        } else {
            bail!("the content is not .npy or .npz, and does not start with %%MatrixMarket")
        }
    }

    /// A .npy may have any number of sides.
    pub fn shape(&self) -> Vec<usize> {
        match self {
            Self::Npy(numbers) => numbers.shape().to_vec(),
            Self::Npz(npz) => vec![npz.shape.0, npz.shape.1],
            Self::Market(market) => vec![market.shape.0, market.shape.1],
        }
    }

    pub fn is_single_precision(&self) -> bool {
        match self {
            Self::Npy(numbers) => numbers.is_single_precision(),
            Self::Npz(npz) => npz.scalar == Scalar::F32,
            Self::Market(_) => false,
        }
    }

    pub fn is_complex(&self) -> bool {
        matches!(self, Self::Npy(numbers) if numbers.is_complex)
            || matches!(self, Self::Market(market) if market.is_complex)
    }

    /// The values of a file that is not complex.
    pub fn to_native<T: Native + AddAssign>(&self) -> Result<CowArray<'a, T, IxDyn>> {
        match self {
            Self::Npy(numbers) => numbers.parts.to_native(),
            Self::Npz(_) => bail!(ONLY_SPARSE),
            Self::Market(market) => market.to_dense(|sum: &mut T, value| *sum += value.re),
        }
    }

    pub fn to_complex<T: Native + AddAssign>(&self) -> Result<CowArray<'a, Complex<T>, IxDyn>> {
        match self {
            Self::Npy(numbers) => numbers.to_complex(),
            Self::Npz(_) => bail!(ONLY_SPARSE),
            Self::Market(market) => market.to_dense(|sum: &mut Complex<T>, value| {
                sum.re += value.re;
                sum.im += value.im;
            }),
        }
    }
}
