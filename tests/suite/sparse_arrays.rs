//! Sparse matrices from arrays on a device, their transposes, and their arrays.

use ndarray::{Array1, Axis, array, s};
use proptest::prelude::*;
use warpline::{Device, ErrorKind, Float, SparseMatrix};

use crate::support::*;

cases! {
    keeps_every_entry<f32>, keeps_every_entry<f64>,
    fixed_width_rows_may_be_views,
    many_host_triplets_fit_where_the_matrix_does,
    bad_arrays_are_errors,
}

/// A row, a column and a small whole value.
type Entry = (u32, u32, i32);

/// Checks its CSR arrays, its diagonal and a product.
fn assert_has<T: Float + Number>(
    matrix: &SparseMatrix<T>,
    shape: (usize, usize),
    entries: &[Entry],
) -> Result<()> {
    assert_eq!((matrix.dim(), matrix.nnz()), (shape, entries.len()));
    let (starts, columns, values) = matrix.to_csr()?;
    let (starts, columns, values) = (starts.to_vec()?, columns.to_vec()?, values.to_vec()?);
    let rows =
        starts.windows(2).zip(0..).flat_map(|(range, row)| (range[0]..range[1]).map(move |_| row));
    let mut got = Vec::from_iter(
        rows.zip(columns).zip(values).map(|((y, x), it)| (y, x, it.to_f64() as i32)),
    );
    assert!(starts.len() == shape.0 + 1 && got.is_sorted_by_key(|entry| (entry.0, entry.1)));
    let mut want = entries.to_vec();
    got.sort();
    want.sort();
    assert!(got == want);

    let vector = Array1::from_shape_fn(shape.1, |at| (at % 7) as i32);
    let (mut product, mut diagonal) = (Array1::zeros(shape.0), Array1::zeros(shape.0.min(shape.1)));
    for &(row, column, value) in entries {
        product[row as usize] += value * vector[column as usize];
        if row == column {
            diagonal[row as usize] += value;
        }
    }
    let of = |it: i32| T::of(it.into());
    assert!(
        matrix.matmul(&matrix.device().upload(&vector.mapv(of))?)?.to_host()? == product.mapv(of)
    );
    assert!(matrix.diagonal()?.to_host()? == diagonal.mapv(of));
    Ok(())
}

/// The higher the power, the more the entries crowd into the first rows.
fn random_entries(shape: (usize, usize), count: usize, power: i32, seed: u64) -> Vec<Entry> {
    let mut random = fastrand::Rng::with_seed(seed);
    let entry = |_| {
        let row = random.f64().powi(power) * shape.0 as f64;
        (row as u32, random.u32(..shape.1 as u32), random.i32(-3..4))
    };
    (0..if shape.0 * shape.1 > 0 { count } else { 0 }).map(entry).collect()
}

fn apart<T: Number>(entries: &[Entry]) -> (Vec<u32>, Vec<u32>, Vec<T>) {
    entries.iter().map(|&(row, column, value)| (row, column, T::of(value.into()))).collect()
}

fn keeps_every_entry<T: Float + Number>(device: &Device) -> Result<()> {
    let shapes = prop_oneof![20 => (0..30_usize, 0..30_usize), 1 => Just((3, 66_000))];
    let counts = prop_oneof![4 => 0..60_usize, 1 => 300..700_usize];
    property((shapes, counts, 1..5, any::<u64>()), |(shape, count, power, seed)| {
        let entries = random_entries(shape, count, power, seed);
        let (rows, columns, values) = apart::<T>(&entries);
        let (rows, columns) = (device.upload_slice(&rows)?, device.upload_slice(&columns)?);
        let values = device.upload_slice(&values)?;
        let (rows, columns, values) =
            (rows.flip(Axis(0))?, columns.flip(Axis(0))?, values.flip(Axis(0))?);
        let matrix = SparseMatrix::from_device_triplets(shape, &rows, &columns, &values)?;
        if seed % 2 == 0 {
            let (starts, indices, values) = matrix.to_csr()?;
            return assert_has(
                &SparseMatrix::from_device_csr(shape, &starts, &indices, &values)?,
                shape,
                &entries,
            );
        }
        let turned =
            Vec::from_iter(entries.iter().map(|&(row, column, value)| (column, row, value)));
        assert_has(&matrix.transpose()?, (shape.1, shape.0), &turned)
    })
}

fn fixed_width_rows_may_be_views(device: &Device) -> Result<()> {
    let indices = device.upload(&array![[2_u8, 1], [0, 1], [1, 0]])?;
    let values = device.upload(&array![[1.0_f32, -4.0], [2.0, 3.0], [0.0, 5.0]])?;
    let matrix = SparseMatrix::from_device_fixed_width(3, &indices.t(), &values.t())?;
    assert_has(
        &matrix,
        (2, 3),
        &[(0, 2, 1), (0, 0, 2), (0, 1, 0), (1, 1, -4), (1, 1, 3), (1, 0, 5)],
    )
}

/// A GPU sorts so many itself, if it has the room.
fn many_host_triplets_fit_where_the_matrix_does(device: &Device) -> Result<()> {
    let shape = (9000, 500);
    let (rows, mut columns, values) = apart::<f32>(&random_entries(shape, 140_000, 3, 1));
    let (vector, mut products) = (device.arange(0.0, 500.0, 1.0)?, Vec::new());
    for limit in [Some(16 * values.len()), None] {
        device.set_memory_limit(limit);
        let matrix = SparseMatrix::from_triplets(device, shape, &rows, &columns, &values)?;
        products.push(matrix.matmul(&vector)?.to_vec()?);
    }
    assert!(products[0] == products[1]);
    columns[77] = 500;
    let outcome = SparseMatrix::from_triplets(device, shape, &rows, &columns, &values);
    assert_error(
        outcome,
        ErrorKind::InvalidArgument,
        &[&format!("row {} has column index 500", rows[77])],
    );
    Ok(())
}

fn bad_arrays_are_errors(device: &Device) -> Result<()> {
    let (invalid, mismatch) = (ErrorKind::InvalidArgument, ErrorKind::ShapeMismatch);
    let (values, fine) = (device.ones::<f32, _>(3)?, device.upload_slice(&[1_i64, 0, 2])?);
    let (starts, triplets) =
        (device.upload_slice(&[0, 1, 2, 3])?, SparseMatrix::from_device_triplets);
    for bad in [50_i64, -1, (1 << 32) + 1] {
        let (indices, words) =
            (device.upload_slice(&[0, 0, bad])?, ["row 2", &format!("index {bad}")]);
        assert_error(triplets((3, 50), &fine, &indices, &values), invalid, &words);
        assert_error(triplets((50, 3), &indices, &fine, &values), invalid, &["entry 2", words[1]]);
        assert_error(
            SparseMatrix::from_device_csr((3, 50), &starts, &indices, &values),
            invalid,
            &words,
        );
        let (indices, values) = (indices.reshape((3, 1))?, values.reshape((3, 1))?);
        assert_error(SparseMatrix::from_device_fixed_width(50, &indices, &values), invalid, &words);
    }
    assert_error(SparseMatrix::from_device_csr((2, 3), &fine, &fine, &values), invalid, &["row 0"]);
    assert_error(
        SparseMatrix::from_device_csr((3, 3), &starts, &fine.slice(s![1..])?, &values),
        mismatch,
        &["2 indices"],
    );
    assert_error(
        triplets((3, 3), &fine, &device.zeros(2)?, &values),
        mismatch,
        &["2 column indices"],
    );
    let elsewhere = fine.to_device(&device.new_stream()?)?;
    assert_error(
        triplets((3, 3), &elsewhere, &fine, &values),
        ErrorKind::DeviceMismatch,
        &["rows"],
    );
    assert_error(triplets((usize::MAX, 3), &fine, &fine, &values), ErrorKind::Unsupported, &[]);
    Ok(())
}
