//! The sweeps that each measurement takes.

use bytemuck::Zeroable;
use ndarray::{Ix1, Ix2, Ix3, s};

use super::job::{DIGIT_BITS, DIGITS, Job, Middles, NONE, Sweep, Type, result, total};
use super::results::Table;
use super::{Regions, cpu, cuda, totals};
use crate::device::Backend;
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::layout::Layout;
use crate::ops::image::Image;
use crate::ops::image::masks::volumes::VolumeAxes;
use crate::{Device, DeviceArray};

/// A GPU copies a small table until it has this many entries in a field, or this many copies.
const SPREAD_ENTRIES: usize = 1 << 13;
const MOST_COPIES: usize = 32;

/// The checked arrays of one call, which it borrows.
pub(super) struct Survey<'a> {
    device: &'a Device,
    /// The labels, the values and the numbers of the volumes.
    stacks: Vec<[Image; 3]>,
    elements: [DType; 2],
    rank: usize,
    job: Job,
}

impl<'a> Survey<'a> {
    /// The values have the shape and the device of the labels.
    pub fn new(
        regions: &Regions,
        (device, labels): (&'a Device, &'a Layout),
        label_type: DType,
        values: Option<(&'a Layout, DType)>,
    ) -> Result<Self> {
        let (axes, count) = (VolumeAxes::new(&regions.axes, &labels.shape)?, regions.count);
        let numbers = axes.for_each_volume(&Layout::of_indices(&axes.carried(&labels.shape), None));
        let volumes = numbers.len();
        ensure!(
            count.saturating_mul(volumes.max(1)) < NONE as usize,
            Unsupported,
            "{count} labels in each of {volumes} frames are 2³² - 1 regions or more"
        );
        let (value_layout, value_type) = values.unwrap_or((labels, label_type));
        let stacks = match labels.len() {
            0 => Vec::new(),
            _ => axes.stacks([labels, value_layout, &numbers]).collect(),
        };
        let shape = axes.spread(|at| labels.shape[axes.named[at]], 1);
        // An absent axis takes a column that no result shows.
        let mut spare = axes.named.len()..;
        let job = Job {
            labels: stacks.first().map_or(Image::new(0, [(1, 0); 3]), |stack| stack[0]),
            label_type: label_type.into(),
            value_type: values.map_or(Type::zeroed(), |_| value_type.into()),
            first: regions.first,
            count: count as u32,
            regions: (count * volumes) as u32,
            shrinks: shape.map(|length| 1.0 / length.next_power_of_two() as f64),
            columns: axes.order.map(|at| at.or_else(|| spare.next()).unwrap_or(0) as u64),
            ..Job::zeroed()
        };
        Ok(Self { device, stacks, elements: [label_type, value_type], rank: axes.named.len(), job })
    }

    pub fn measure(mut self) -> Result<Table> {
        let (sweeps, totals, results) = match self.job.value_type.size {
            0 => (&[Sweep::Shapes][..], total::PLACES, result::SUMS),
            _ => (
                &[Sweep::Shapes, Sweep::Sums, Sweep::Deviations][..],
                total::FIELDS,
                result::FIELDS,
            ),
        };
        let _table = self.new_table(totals, 1)?;
        let fields = self.device.unwritten::<u64, _>((results, self.job.regions as usize))?;
        self.job.results = fields.layout().start;
        // SAFETY: the table and the results have the fields of these sweeps, which come in order.
        unsafe {
            sweeps.iter().try_for_each(|&sweep| self.sweep(sweep))?;
            match self.device.backend() {
                Backend::Cpu(_) => totals::finish(&self.job, self.elements[1]),
                Backend::Cuda(stream) => cuda::for_regions(stream, &self.job, "finish")?,
            }
        }
        Ok(Table::new(fields, self.rank))
    }

    pub fn medians(mut self) -> Result<DeviceArray<f64, Ix1>> {
        let mut table = self.new_table(1, 2 * DIGITS)?;
        let middles = self.device.zeros::<Middles, _>(self.job.regions as usize)?;
        let medians = self.device.unwritten(middles.len())?;
        (self.job.middles, self.job.results) = (middles.layout().start, medians.layout().start);
        for shift in (0..8 * self.job.value_type.size).step_by(DIGIT_BITS as usize).rev() {
            self.job.shift = shift;
            // SAFETY: the table, the middles and the results fit the job.
            unsafe {
                self.sweep(Sweep::Bins)?;
                match self.device.backend() {
                    Backend::Cpu(_) => totals::pick_digits(&self.job, self.elements[1]),
                    Backend::Cuda(stream) => cuda::for_regions(stream, &self.job, "pick_digits")?,
                }
            }
            table.fill(0)?;
        }
        Ok(medians)
    }

    pub fn histograms(mut self, edges: &[f64]) -> Result<DeviceArray<u64, Ix2>> {
        let shape = (self.job.regions as usize, edges.len() - 1);
        let (table, edges) = (self.new_table(1, shape.1)?, self.device.upload_slice(edges)?);
        self.job.edges = edges.layout().start;
        // SAFETY: the table has a bin between each two edges.
        unsafe { self.sweep(Sweep::Bins) }?;
        table.slice_move(s![0, 0, ..])?.into_shape(shape)
    }

    /// Gives the job a table of zeros, which lasts as long as the result.
    fn new_table(&mut self, fields: usize, bins: usize) -> Result<DeviceArray<u64, Ix3>> {
        let entries = bins.saturating_mul(self.job.regions as usize);
        ensure!(
            entries.max(bins) < NONE as usize,
            Unsupported,
            "{} regions of {bins} bins take 2³² - 1 counts or more",
            self.job.regions
        );
        let copies = match self.device.backend() {
            Backend::Cpu(_) => 1,
            Backend::Cuda(_) => (SPREAD_ENTRIES / entries.max(1)).clamp(1, MOST_COPIES),
        };
        let table = self.device.zeros((copies, fields, entries))?;
        (self.job.table, self.job.copies) = (table.layout().start, copies as u32);
        (self.job.fields, self.job.bins) = (fields as u32, bins as u32);
        Ok(table)
    }

    /// # Safety
    /// The job has all that this sweep reads and writes.
    unsafe fn sweep(&self, sweep: Sweep) -> Result<()> {
        let jobs = self.stacks.iter().map(|&[labels, values, numbers]| Job {
            labels,
            values,
            numbers,
            ..self.job
        });
        // SAFETY: the arrays are borrowed, and the caller vouches for the rest.
        unsafe {
            match self.device.backend() {
                Backend::Cpu(_) => jobs.for_each(|job| cpu::sweep(&job, self.elements, sweep)),
                Backend::Cuda(stream) => {
                    for job in jobs {
                        cuda::sweep(stream, &job, sweep)?;
                    }
                    cuda::merge_copies(stream, &self.job, sweep)?;
                }
            }
        }
        Ok(())
    }
}
