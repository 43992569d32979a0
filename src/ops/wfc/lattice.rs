//! Which cells lie near one another.

use bytemuck::{Pod, Zeroable};

/// The most sides that a cell has: -x, +x, -y, +y, -z and +z.
pub(super) const SIDES: usize = 6;

/// Repairs are counted in districts of this many cells a side.
const DISTRICT: usize = 4;

/// The cells of a grid, numbered with x running fastest; `Lattice` in cuda/ops/wfc/lattice.cuh.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Lattice {
    /// Along x, y and z. An axis that the grid lacks has length 1.
    pub lengths: [u32; 3],
    /// How many axes, from x on, wrap around.
    pub wrapping_axes: u32,
}

impl Lattice {
    /// The shape has at most three axes, with x last, and its cells can be counted in 32 bits.
    pub fn new(shape: &[usize], is_periodic: bool) -> Self {
        let mut lengths = [1; 3];
        if shape.contains(&0) {
            lengths[0] = 0;
        } else {
            lengths.iter_mut().zip(shape.iter().rev()).for_each(|(to, &from)| *to = from as u32);
        }
        Self { lengths, wrapping_axes: if is_periodic { shape.len() as u32 } else { 0 } }
    }

    pub fn cells(&self) -> usize {
        self.lengths.iter().map(|&length| length as usize).product()
    }

    pub fn wraps(&self, axis: usize) -> bool {
        axis < self.wrapping_axes as usize
    }

    fn place_of(&self, cell: usize) -> [usize; 3] {
        let [width, height, _] = self.lengths.map(|length| length as usize);
        [cell % width, cell / width % height, cell / width / height]
    }

    /// The cells within `radius` of `centre` along every axis, each once.
    pub fn around(&self, centre: usize, radius: usize) -> impl Iterator<Item = usize> + use<> {
        let [xs, ys, zs] = self.spans(centre, radius);
        let [width, height, depth] = self.lengths.map(|length| length as usize);
        let wrapped = |at, length| if at < length { at } else { at - length };
        zs.flat_map(move |z| {
            ys.clone().map(move |y| wrapped(z, depth) * height + wrapped(y, height))
        })
        .flat_map(move |row| xs.clone().map(move |x| row * width + wrapped(x, width)))
    }

    /// The cell `3 * radius / 4` nearer to the nearest of the `exits`, a bit for each border. Those of
    /// an axis too short for a patch of that radius to move along do not count.
    pub fn outwards(&self, cell: usize, radius: usize, exits: u8) -> usize {
        let (mut place, lengths) =
            (self.place_of(cell), self.lengths.map(|length| length as usize));
        let distance = |side: usize| match side % 2 {
            0 => place[side / 2],
            _ => lengths[side / 2] - 1 - place[side / 2],
        };
        let sides =
            (0..SIDES).filter(|side| exits >> side & 1 == 1 && lengths[side / 2] > 2 * radius + 1);
        if let Some(side) = sides.min_by_key(|&side| distance(side)) {
            let (at, steps) = (place[side / 2], distance(side).min(3 * radius / 4));
            place[side / 2] = if side % 2 == 0 { at - steps } else { at + steps };
        }
        (place[2] * lengths[1] + place[1]) * lengths[0] + place[0]
    }

    pub fn districts(&self) -> usize {
        self.lengths.iter().map(|&length| (length as usize).div_ceil(DISTRICT)).product()
    }

    pub fn district_of(&self, cell: usize) -> usize {
        let [x, y, z] = self.place_of(cell).map(|at| at / DISTRICT);
        let [width, height, _] = self.lengths.map(|length| (length as usize).div_ceil(DISTRICT));
        (z * height + y) * width + x
    }

    /// Whether [`around`](Self::around) gives every cell.
    pub fn is_covered(&self, centre: usize, radius: usize) -> bool {
        self.spans(centre, radius).iter().map(|span| span.len()).product::<usize>() == self.cells()
    }

    /// On an axis that wraps, a span may run past the end.
    fn spans(&self, centre: usize, radius: usize) -> [std::ops::Range<usize>; 3] {
        let place = self.place_of(centre);
        std::array::from_fn(|axis| {
            let (at, length) = (place[axis], self.lengths[axis] as usize);
            if !self.wraps(axis) {
                at.saturating_sub(radius)..length.min(at + radius + 1)
            } else if radius >= length / 2 {
                0..length
            } else {
                let start = (at + length - radius) % length;
                start..start + 2 * radius + 1
            }
        })
    }
}

crate::driver::mirrored! {
    "ops/wfc/lattice.cuh" { Lattice { lengths, wrapping_axes }, SIDES, DISTRICT }
}
