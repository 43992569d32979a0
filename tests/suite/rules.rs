//! Holds a table of operations to the rules that docs/operations.md gives for all of them.

use std::sync::Barrier;

use ndarray::{Array2, Axis, Ix1, Ix2, s};
use warpline::{
    Border, ConjugateGradient, Device, DeviceArray, Distance, ErrorKind, Filter, Fused, Gradient,
    Label, Morphology, Random, Rank, Regions, Remap, Resize, Side, SparseMatrix, Twist, Warp,
    iterate,
};

use crate::emulated::is_emulator;
use crate::support::*;

cases![
    warm_runs_repeat_and_allocate_nothing,
    a_wrong_output_is_an_error_and_stays_untouched,
    the_call_after_running_out_of_memory_works,
    thirty_two_threads_get_the_results_of_one,
];

const SHAPE: (usize, usize) = (45, 100);
/// Too long for a GPU to sort within one block.
const LEN: usize = SHAPE.0 * SHAPE.1;
const UNKNOWNS: usize = 200;
const DOWN: Axis = Axis(0);

pub struct Inputs {
    /// Transposed, so that the operations which pack their input take scratch.
    image: DeviceArray<f32, Ix2>,
    mask: DeviceArray<u8, Ix2>,
    line: DeviceArray<f32, Ix1>,
    /// Below `UNKNOWNS`.
    indices: DeviceArray<u32, Ix1>,
    matrix: SparseMatrix<f32>,
}

impl Inputs {
    pub fn new(device: &Device) -> warpline::Result<Self> {
        let near = |(row, at)| (row + UNKNOWNS + at - 1) % UNKNOWNS;
        let columns = Array2::from_shape_fn((UNKNOWNS, 3), near);
        let values = Array2::from_shape_fn((UNKNOWNS, 3), |(_, at)| [-1.0, 9.0, -1.0][at]);
        Ok(Self {
            image: device.upload(&uniform((SHAPE.1, SHAPE.0), (0.0, 40.0), 1))?.reversed_axes(),
            mask: device.upload(&uniform(SHAPE, (0.0, 2.0), 2))?,
            line: device.upload(&uniform(LEN, (1.0, 2.0), 3))?,
            indices: device.upload(&uniform(LEN, (0.0, UNKNOWNS as f64), 4))?,
            matrix: SparseMatrix::from_fixed_width(device, UNKNOWNS, &columns, &values)?,
        })
    }
}

/// A job writes one of these.
pub struct Outputs {
    image: DeviceArray<f32, Ix2>,
    labels: DeviceArray<u32, Ix2>,
    vector: DeviceArray<f32, Ix1>,
    counts: DeviceArray<u64, Ix1>,
}

impl Outputs {
    pub fn new(device: &Device) -> warpline::Result<Self> {
        Self::of_sizes(device, SHAPE, UNKNOWNS, LEN)
    }

    fn of_sizes(
        device: &Device,
        shape: (usize, usize),
        unknowns: usize,
        len: usize,
    ) -> warpline::Result<Self> {
        Ok(Self {
            image: device.zeros(shape)?,
            labels: device.zeros(shape)?,
            vector: device.zeros(unknowns)?,
            counts: device.zeros(len)?,
        })
    }

    pub fn bytes(&self) -> warpline::Result<Vec<u8>> {
        let parts = [
            self.image.view_as::<u8>()?.to_vec()?,
            self.labels.view_as()?.to_vec()?,
            self.vector.view_as()?.to_vec()?,
            self.counts.view_as()?.to_vec()?,
        ];
        Ok(parts.concat())
    }
}

pub type Job = fn(&Inputs, &mut Outputs) -> warpline::Result<()>;

pub const JOBS: &[(&str, Job)] = &[
    ("bincount", |it, out| it.indices.slice(s![..;2])?.bincount_into(&mut out.counts)),
    ("histogram", |it, out| it.image.histogram_into((0.0, 40.0), &mut out.counts)),
    ("scatter_add", |it, out| out.vector.scatter_add(DOWN, &it.indices, &it.line)),
    ("scatter_add by sorting", |it, out| {
        out.counts.scatter_add(DOWN, &it.indices, &it.indices.cast()?)
    }),
    ("nonzero", |it, out| it.line.nonzero_into(&mut out.counts)),
    ("sort", |it, out| it.image.sort_into(DOWN, &mut out.image)),
    ("argsort", |it, out| it.line.flip(DOWN)?.argsort_into(DOWN, &mut out.counts)),
    ("searchsorted", |it, out| {
        let limits = it.line.device().linspace(1.0, 2.0, 9)?;
        limits.searchsorted_into(&it.line, Side::Left, &mut out.counts)
    }),
    ("quantile", |it, out| it.image.sub_into(it.image.quantile(0.3)?, &mut out.image)),
    ("median of each row", |it, out| {
        it.image.sub_into(it.image.t().median_axis(Axis(1))?, &mut out.image)
    }),
    ("top_k", |it, out| it.line.top_k(UNKNOWNS, DOWN)?.0.neg_into(&mut out.vector)),
    ("tridiagonal", |it, out| {
        let (side, middle) = (it.line.slice(s![0])?, it.line.device().full((), 5.0)?);
        it.image.solve_tridiagonal(DOWN, &side, &middle, &side)?.neg_into(&mut out.image)
    }),
    #[cfg(feature = "linalg")]
    ("solve", |it, out| {
        let (a, b) = (it.image.slice(s![..10, ..10])?, it.image.slice(s![..10, ..20])?);
        a.solve(&b)?.into_shape(UNKNOWNS)?.neg_into(&mut out.vector)
    }),
    ("variance", |it, out| it.image.div_into(it.image.std_on_device(1)?, &mut out.image)),
    ("pad", |it, out| {
        it.image.slice(s![..5, ..])?.pad_into(&[(30, 10), (0, 0)], Border::Mirror, &mut out.image)
    }),
    ("roll", |it, out| it.image.roll_into(DOWN, 7, &mut out.image)),
    ("fftshift", |it, out| it.image.fftshift_into([DOWN, Axis(1)], &mut out.image)),
    ("tile", |it, out| it.image.slice(s![..9, ..25])?.tile_into((5, 4), &mut out.image)),
    ("diff", |it, out| it.line.slice(s![..=UNKNOWNS])?.diff_into(DOWN, &mut out.vector)),
    ("copy_within", |it, out| {
        let mut line = it.line.try_clone()?;
        line.copy_within(s![1..], s![..-1])?;
        line.slice(s![..UNKNOWNS])?.neg_into(&mut out.vector)
    }),
    ("gaussian", |it, out| Filter::gaussian([1.0; 2]).run_into(&it.image, &mut out.image)),
    ("wide maximum", |it, out| Filter::maximum([3, 70]).run_into(&it.image, &mut out.image)),
    ("percentile", |it, out| {
        Rank::percentile(20.0, &Array2::from_elem((2, 3), true)).run_into(&it.image, &mut out.image)
    }),
    ("resize", |it, out| Resize::new(SHAPE).run_into(&it.image.t(), &mut out.image)),
    ("warp", |it, out| {
        Warp::affine([[0.9, 0.1, 0.5], [0.0, 1.0, 2.5]]).run_into(&it.image, &mut out.image)
    }),
    ("remap", |it, out| Remap::new().run_into(&it.image, &it.image, &it.image, &mut out.image)),
    ("label", |it, out| Label::new().run_into(&it.mask, &mut out.labels).map(drop)),
    ("fill holes", |it, out| {
        let bytes = out.labels.view_as_mut::<u8>()?;
        Morphology::fill_holes().run_into(&it.mask, &mut bytes.slice_move(s![.., ..;4])?)
    }),
    ("distance", |it, out| Distance::euclidean().run_into(&it.mask, &mut out.image)),
    ("regions", |it, out| {
        let (_, values) = Regions::new(UNKNOWNS).run_with(&it.indices, &it.line)?;
        values.variances().cast_into(&mut out.vector)
    }),
    ("gradients of a stack", |it, out| {
        let frames = it.image.slice(s![.., ..-2])?.insert_axis(DOWN)?;
        let edges = Gradient::new().axes([Axis(1), Axis(2)]).run(&frames)?;
        let (dx, least) = (edges.dx().slice(s![0, .., ..])?, edges.ranges().dx_of_each()?.0);
        dx.sub_into(&least.slice(s![0, .., ..])?, &mut out.image)
    }),
    ("poses", |it, out| {
        let (mesh, angles) = (it.image.slice(s![..5, ..4])?, it.line.slice(s![..10])?);
        let (posed, _) = Twist::new(0.0).angles(&angles)?.run_with_bounds(&mesh)?;
        posed.into_shape(UNKNOWNS)?.neg_into(&mut out.vector)
    }),
    ("conjugate gradient", |it, out| {
        let (b, diagonal) = (it.line.slice(s![..UNKNOWNS])?, it.matrix.diagonal()?);
        let solver = ConjugateGradient::new().preconditioner(&diagonal);
        solver.solve_in_place(&it.matrix, &b, &mut out.vector).map(drop)
    }),
    ("sparse from the device", |it, out| {
        let (shape, few) = ((UNKNOWNS, UNKNOWNS), s![..UNKNOWNS]);
        let (rows, values) = (it.indices.slice(few)?, it.line.slice(few)?);
        let matrix = SparseMatrix::from_device_triplets(shape, &rows, &rows.flip(DOWN)?, &values)?;
        matrix.matmul_into(&values, &mut out.vector)
    }),
    ("sparse to CSR", |it, out| {
        let (starts, columns, values) = it.matrix.transpose()?.to_csr()?;
        let matrix = SparseMatrix::from_device_csr(it.matrix.dim(), &starts, &columns, &values)?;
        matrix.matmul_into(&it.line.slice(s![..UNKNOWNS])?, &mut out.vector)
    }),
    ("expression", |it, out| {
        let noise = Random::new(1).lazy_uniform::<f32, _>(it.image.device(), SHAPE);
        (it.image.lazy().shift(DOWN, 2, Border::Wrap) + noise).eval_into(&mut out.image)
    }),
    ("fused", |it, out| {
        let (square, mut total) = (it.image.lazy() * &it.image, it.image.device().zeros(())?);
        Fused::new().store(&square, &mut out.image).sum(&square, &mut total).run()
    }),
    ("reductions and a gather", |it, out| {
        let (x, rows) = (it.image.lazy(), it.indices.slice(s![..SHAPE.0])?);
        let centred = &x - x.mean_along(DOWN) - x.max_along(Axis(1));
        centred.take(DOWN, &rows.lazy(), Border::Wrap).eval_into(&mut out.image)
    }),
    ("loop", |it, out| {
        let mut state = it.image.try_clone()?;
        iterate(&mut state, 5, |x| x.shift(DOWN, 1, Border::Mirror) + 0.5 * x)?;
        state.neg_into(&mut out.image)
    }),
];

pub fn result_of(job: Job, inputs: &Inputs) -> warpline::Result<Vec<u8>> {
    let mut outputs = Outputs::new(inputs.image.device())?;
    job(inputs, &mut outputs)?;
    outputs.bytes()
}

fn is_zero(bytes: &[u8]) -> bool {
    bytes.iter().all(|&byte| byte == 0)
}

fn warm_runs_repeat_and_allocate_nothing(device: &Device) -> Result<()> {
    let inputs = Inputs::new(device)?;
    for &(name, job) in JOBS {
        let first = result_of(job, &inputs)?;
        let warm = device.memory_stats().allocations();
        assert!(!is_zero(&first) && result_of(job, &inputs)? == first, "{name}");
        assert_eq!(device.memory_stats().allocations(), warm, "{name}");
    }
    Ok(())
}

fn a_wrong_output_is_an_error_and_stays_untouched(device: &Device) -> Result<()> {
    use ErrorKind::*;
    let (inputs, mut apart) = (Inputs::new(device)?, Outputs::new(&device.new_stream()?)?);
    let mut small = Outputs::of_sizes(device, (SHAPE.0, 3), 3, 3)?;
    for &(name, job) in JOBS {
        let kind_with = |outputs| job(&inputs, outputs).map_err(|error| error.kind());
        assert_eq!(kind_with(&mut apart), Err(DeviceMismatch), "{name}");
        match name {
            // Its output's length is its number of bins.
            "histogram" => {}
            // Their indices are then out of range.
            "bincount" | "scatter_add" | "scatter_add by sorting" => {
                assert_eq!(kind_with(&mut small), Err(InvalidArgument), "{name}");
            }
            _ => assert_eq!(kind_with(&mut small), Err(ShapeMismatch), "{name}"),
        }
        assert!(is_zero(&apart.bytes()?) && is_zero(&small.bytes()?), "{name}");
    }
    Ok(())
}

fn the_call_after_running_out_of_memory_works(device: &Device) -> Result<()> {
    let (inputs, mut refusals) = (Inputs::new(device)?, 0);
    for &(name, job) in JOBS {
        let mut outputs = Outputs::new(device)?;
        device.trim();
        device.set_memory_limit(Some(device.memory_stats().in_use()));
        let outcome = job(&inputs, &mut outputs);
        device.set_memory_limit(None);
        if outcome.is_err() {
            assert_error(outcome, ErrorKind::OutOfMemory, &["limit"]);
            job(&inputs, &mut outputs)?;
            refusals += 1;
        }
        assert!(outputs.bytes()? == result_of(job, &inputs)?, "{name}");
    }
    assert!(refusals > 0);
    Ok(())
}

fn thirty_two_threads_get_the_results_of_one(device: &Device) -> Result<()> {
    let (inputs, start) = (Inputs::new(device)?, Barrier::new(32));
    let turns = if is_emulator(device) { 2 } else { JOBS.len() };
    let work = |thread: usize| {
        start.wait();
        // Most share the queue and its arrays. Each job starts on two threads at once.
        let own =
            thread.is_multiple_of(4).then(|| Inputs::new(&device.new_stream()?)).transpose()?;
        let numbers = (0..turns).map(|turn| (thread / 2 + 16 * turn) % JOBS.len());
        let run = |at: usize| Ok((at, result_of(JOBS[at].1, own.as_ref().unwrap_or(&inputs))?));
        numbers.map(run).collect::<Result<Vec<_>>>()
    };
    let results = std::thread::scope(|scope| {
        let threads = Vec::from_iter((0..32).map(|thread| scope.spawn(move || work(thread))));
        threads.into_iter().map(|thread| thread.join().unwrap()).collect::<Result<Vec<_>>>()
    })?;
    let alone = JOBS.iter().map(|job| result_of(job.1, &inputs)).collect::<Result<Vec<_>, _>>()?;
    for (at, result) in results.into_iter().flatten() {
        assert!(result == alone[at], "{}", JOBS[at].0);
    }
    Ok(())
}
