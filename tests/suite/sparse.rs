use ndarray::{Array2, array, s};
use proptest::prelude::*;
use warpline::{Device, ErrorKind, Float, SparseMatrix};

use crate::support::*;

cases![
    agrees_with_a_loop<f32>,
    agrees_with_a_loop<f64>,
    many_rows_of_every_width<f32>,
    many_rows_of_every_width<f64>,
    index_widths_meet_at_65536<f32>,
    index_widths_meet_at_65536<f64>,
    every_form_builds_the_same_matrix,
    padding_never_shows,
    one_full_row_is_accurate_and_small,
    takes_at_most_twice_its_csr_size,
    long_thin_and_empty,
    bad_indices_name_their_row,
    bad_structure_is_an_error,
    wrong_operands_are_errors,
    huge_product_has_its_last_element,
];

/// A random matrix in compressed sparse rows.
pub struct Csr<T> {
    shape: (usize, usize),
    starts: Vec<usize>,
    indices: Vec<u32>,
    values: Vec<T>,
}

#[derive(Clone, Copy, Debug)]
pub enum Lengths {
    All(usize),
    Between(usize, usize),
    PowerLaw,
}

impl<T: Float + Number> Csr<T> {
    pub fn random(shape: (usize, usize), lengths: Lengths) -> Self {
        let mut random = fastrand::Rng::with_seed(1);
        let mut starts = vec![0];
        for row in 0..shape.0 {
            let length = match lengths {
                Lengths::All(length) => length,
                Lengths::Between(least, most) => random.usize(least..=most),
                Lengths::PowerLaw => random.f64().powf(-1.5).min(700.0) as usize - 1,
            };
            starts.push(starts[row] + length);
        }
        // The last column is the neighbour of the padding's index, so it comes often.
        let mut index = || random.usize(..shape.1 + shape.1 / 8).min(shape.1 - 1) as u32;
        let indices = (0..starts[shape.0]).map(|_| index()).collect();
        Self { shape, indices, values: uniform(starts[shape.0], (-1.0, 1.0), 2).to_vec(), starts }
    }

    pub fn on(&self, device: &Device) -> warpline::Result<SparseMatrix<T>> {
        SparseMatrix::from_csr(device, self.shape, &self.starts, &self.indices, &self.values)
    }

    /// A plain loop's product, and the sums of its terms' magnitudes.
    pub fn times(&self, host: &ndarray::ArrayRef2<T>) -> [Array2<f64>; 2] {
        let width = host.ncols();
        let mut want = Array2::zeros((self.shape.0, width));
        let mut scale = want.clone();
        let factors = Vec::from_iter(host.iter().map(|value| value.to_f64()));
        let [sums, sizes] = [&mut want, &mut scale].map(|it| it.as_slice_mut().unwrap());
        for row in 0..self.shape.0 {
            for entry in self.starts[row]..self.starts[row + 1] {
                let (value, index) = (self.values[entry].to_f64(), self.indices[entry] as usize);
                for column in 0..width {
                    let term = value * factors[index * width + column];
                    sums[row * width + column] += term;
                    sizes[row * width + column] += term.abs();
                }
            }
        }
        [want, scale]
    }

    /// Compares a product with a plain loop's.
    fn check(&self, matrix: &SparseMatrix<T>, width: usize, at: [Placement; 2]) -> Result<()> {
        let host = uniform::<T, _>((self.shape.1, width), (-1.0, 1.0), 3);
        let [want, scale] = self.times(&host);
        let dense = Placed::new(matrix.device(), &host, at[0])?;
        let mut product = Placed::output(matrix.device(), want.dim(), at[1])?;
        matrix.matmul_into(&dense.view(), &mut product.view_mut())?;
        let first = product.read()?;
        assert_near(&first, &want, &scale);

        let allocations = matrix.device().memory_stats().allocations();
        matrix.matmul_into(&dense.view(), &mut product.view_mut())?;
        assert_eq!(matrix.device().memory_stats().allocations(), allocations);
        assert_same_bits(&product.read()?, &first);

        let by_vector = matrix.matmul(&dense.view().slice(s![.., -1])?)?.to_host()?;
        assert_near(&by_vector, &want.column(width - 1), &scale.column(width - 1));
        Ok(())
    }
}

fn agrees_with_a_loop<T: Float + Number>(device: &Device) -> Result<()> {
    let lengths = prop_oneof![
        (0..20_usize).prop_map(Lengths::All),
        (0..8_usize, 1..12_usize).prop_map(|(least, more)| Lengths::Between(least, least + more)),
        Just(Lengths::Between(250, 262)),
        Just(Lengths::PowerLaw),
    ];
    let (columns, widths) =
        (prop_oneof![1..6_usize, 6..400_usize], prop_oneof![3 => 1..13_usize, 1 => 30..140_usize]);
    property(
        (1..400_usize, columns, widths, lengths, [placements(), placements()]),
        |(rows, columns, width, lengths, at)| {
            let csr = Csr::<T>::random((rows, columns), lengths);
            csr.check(&csr.on(device)?, width, at)
        },
    )
}

/// With this many entries for each dense row, a GPU keeps the dense side in shared memory: whole,
/// in tiles, or on a card with 48 KiB for some widths not at all.
fn many_rows_of_every_width<T: Float + Number>(device: &Device) -> Result<()> {
    for (rows, lengths) in [(25_000, Lengths::All(6)), (12_000, Lengths::PowerLaw)] {
        let csr = Csr::<T>::random((rows, 500), lengths);
        let matrix = csr.on(device)?;
        for width in [4, 6, 7, 10, 64] {
            csr.check(&matrix, width, [Placement::Plain; 2])?;
        }
    }
    Ok(())
}

fn index_widths_meet_at_65536<T: Float + Number>(device: &Device) -> Result<()> {
    for (columns, width) in
        [(65_535, 1), (65_535, 2), (65_536, 1), (65_536, 4), (65_537, 3), (100_000, 6)]
    {
        for lengths in [Lengths::All(5), Lengths::All(13), Lengths::PowerLaw] {
            let csr = Csr::<T>::random((300, columns), lengths);
            csr.check(&csr.on(device)?, width, [Placement::Plain; 2])?;
        }
    }
    Ok(())
}

fn every_form_builds_the_same_matrix(device: &Device) -> Result<()> {
    let (indices, values) = (array![[2_i64, 1], [0, 1]], array![[1.0_f32, -4.0], [2.0, 3.0]]);
    let identity = device.upload(&Array2::eye(3))?;
    for matrix in [
        SparseMatrix::from_fixed_width(device, 3, &indices.t(), &values.t())?,
        SparseMatrix::from_csr(
            device,
            (2, 3),
            &[0_u32, 2, 4],
            &[2_i32, 0, 1, 1],
            &[1.0, 2.0, -4.0, 3.0],
        )?,
        SparseMatrix::from_triplets(
            device,
            (2, 3),
            &[1_usize, 0, 1, 0],
            &[1, 2, 1, 0],
            &[3.0, 1.0, -4.0, 2.0],
        )?,
    ] {
        assert_eq!((matrix.dim(), matrix.nnz()), ((2, 3), 4));
        assert_eq!(matrix.matmul(&identity)?.to_host()?, array![[2.0, 0.0, 1.0], [0.0, -1.0, 0.0]]);
    }
    Ok(())
}

fn padding_never_shows(device: &Device) -> Result<()> {
    for copies in [1, 2000] {
        let starts: Vec<_> = (0..=2 * copies).map(|row: usize| (3 * row).div_ceil(2)).collect();
        let (indices, values) = ([0, 1, 1].repeat(copies), [1.0, 1.0, 2.0].repeat(copies));
        let matrix = SparseMatrix::from_csr(device, (2 * copies, 2), &starts, &indices, &values)?;
        let product = matrix.matmul(&device.upload_slice(&[f64::INFINITY, 3.0])?)?;
        assert_eq!(product.to_vec()?, [f64::INFINITY, 6.0].repeat(copies));
    }
    Ok(())
}

fn one_full_row_is_accurate_and_small(device: &Device) -> Result<()> {
    let n = 100_000;
    let rows: Vec<usize> = std::iter::repeat_n(7, n).chain(0..n).collect();
    let columns: Vec<usize> = (0..n).chain(0..n).collect();
    let matrix =
        SparseMatrix::from_triplets(device, (n, n), &rows, &columns, &vec![1.0_f32; 2 * n])?;
    assert!(device.memory_stats().in_use() <= 2 * (8 * matrix.nnz() + 4 * n));
    let mut want = ndarray::Array1::from_elem(n, 0.1);
    want[7] *= (n + 1) as f64;
    assert_near(&matrix.matmul(&device.full(n, 0.1)?)?.to_host()?, &want, &want);
    Ok(())
}

fn takes_at_most_twice_its_csr_size(device: &Device) -> Result<()> {
    for lengths in [
        Lengths::All(0),
        Lengths::All(1),
        Lengths::Between(0, 1),
        Lengths::All(17),
        Lengths::PowerLaw,
    ] {
        let (csr, device) = (Csr::<f64>::random((5000, 70_000), lengths), device.new_stream()?);
        let matrix = csr.on(&device)?;
        assert!(device.memory_stats().peak() <= 2 * (12 * matrix.nnz() + 4 * 5001), "{lengths:?}");
    }
    Ok(())
}

fn long_thin_and_empty(device: &Device) -> Result<()> {
    let tall = Csr::<f32>::random((2_100_000, 1), Lengths::All(1));
    tall.check(&tall.on(device)?, 1, [Placement::Plain; 2])?;
    let wide = Csr::<f32>::random((1, 2), Lengths::All(3));
    wide.check(&wide.on(device)?, 70_001, [Placement::Plain; 2])?;
    for (rows, columns, width) in [(0, 5, 3), (2, 0, 3), (2, 5, 0), (0, 0, 0)] {
        let matrix =
            SparseMatrix::<f32>::from_triplets::<i32>(device, (rows, columns), &[], &[], &[])?;
        let product = matrix.matmul(&device.full((columns, width), 1.0)?)?;
        assert_eq!(product.to_host()?, Array2::zeros((rows, width)));
    }
    Ok(())
}

fn bad_indices_name_their_row(device: &Device) -> Result<()> {
    let kind = ErrorKind::InvalidArgument;
    for bad in [50_i64, -1, (1 << 32) + 1] {
        let words = &["row 2", &format!("index {bad}")];
        let (indices, values) = ([0, 0, bad], [1.0_f32; 3]);
        assert_error(
            SparseMatrix::from_csr(device, (3, 50), &[0, 1, 2, 3], &indices, &values),
            kind,
            words,
        );
        assert_error(
            SparseMatrix::from_triplets(device, (3, 50), &[1, 0, 2], &indices, &values),
            kind,
            words,
        );
        assert_error(
            SparseMatrix::from_fixed_width(
                device,
                50,
                &array![[0], [0], [bad]],
                &Array2::<f32>::ones((3, 1)),
            ),
            kind,
            words,
        );
        assert_error(
            SparseMatrix::from_triplets(device, (50, 3), &indices, &[0; 3], &values),
            kind,
            &["entry 2", words[1]],
        );
    }
    Ok(())
}

fn bad_structure_is_an_error(device: &Device) -> Result<()> {
    let (invalid, shape) = (ErrorKind::InvalidArgument, ErrorKind::ShapeMismatch);
    let with_starts =
        |starts: &[i32]| SparseMatrix::from_csr(device, (2, 9), starts, &[0, 1], &[1.0_f32; 2]);
    assert_error(with_starts(&[]), shape, &["3 row starts"]);
    assert_error(with_starts(&[0, 2, 1]), invalid, &["row 1"]);
    assert_error(with_starts(&[0, 3, 2]), invalid, &["row 0", "3"]);
    assert_error(with_starts(&[-1, 1, 2]), invalid, &["row 0", "-1"]);
    assert_error(with_starts(&[1, 1, 2]), invalid, &["from 0 to 2"]);
    assert_error(with_starts(&[0, 1, 1]), invalid, &["from 0 to 2"]);
    assert_error(
        SparseMatrix::from_csr(device, (1, 9), &[0, 2], &[0], &[1.0_f32; 2]),
        shape,
        &["1 indices"],
    );
    assert_error(
        SparseMatrix::from_triplets(device, (1, 9), &[0], &[], &[1.0_f32]),
        shape,
        &["column"],
    );
    assert_error(
        SparseMatrix::from_fixed_width(device, 9, &array![[0, 1]], &array![[1.0_f32], [1.0]]),
        shape,
        &["[1, 2]", "[2, 1]"],
    );
    assert_error(
        SparseMatrix::from_triplets(device, (usize::MAX, 1), &[0], &[0], &[1.0_f32]),
        ErrorKind::Unsupported,
        &["2147483647"],
    );
    Ok(())
}

fn wrong_operands_are_errors(device: &Device) -> Result<()> {
    let (matrix, other) =
        (Csr::<f32>::random((2, 17), Lengths::All(3)).on(device)?, device.new_stream()?);
    let mut product = device.full((2, 3), 9.0)?;
    let (shape, apart) = (ErrorKind::ShapeMismatch, ErrorKind::DeviceMismatch);
    assert_error(matrix.matmul(&device.zeros((19, 3))?), shape, &["matmul", "[2, 17]", "[19, 3]"]);
    assert_error(
        matrix.matmul_into(&device.zeros((17, 4))?, &mut product),
        shape,
        &["[2, 3]", "[2, 4]"],
    );
    assert_error(matrix.matmul_into(&other.zeros((17, 3))?, &mut product), apart, &["dense"]);
    assert_error(matrix.matmul_into(&device.zeros(17)?, &mut other.zeros(2)?), apart, &["output"]);
    assert_eq!(product.to_vec()?, [9.0; 6]);
    Ok(())
}

fn huge_product_has_its_last_element(device: &Device) -> Result<()> {
    let side = 65_537;
    let matrix = SparseMatrix::from_triplets(device, (side, 1), &[side - 1], &[0], &[2.0_f32])?;
    let product = matrix.matmul(&device.full((1, side), 3.0)?)?;
    assert_eq!(product.slice(s![-2.., -1])?.to_vec()?, [0.0, 6.0]);
    Ok(())
}
