//! The launches that the manual promises.

use warpline::{Border, Device, Gradient};

use super::{control, with_settings};
use crate::gradient::Pixel;
use crate::support::Placement::{Cropped, Flipped, Plain, Stepped, Transposed};
use crate::support::*;

cases![
    gradients_take_one_launch_of_32x32_blocks<u8>,
    gradients_take_one_launch_of_32x32_blocks<u16>,
    gradients_take_one_launch_of_32x32_blocks<f32>,
];

fn gradients_take_one_launch_of_32x32_blocks<T: Pixel>(device: &Device) -> Result<()> {
    let shapes = [(1, 1), (300, 1), (200, 64), (2, 1100), (40, 300)];
    let forms = [(Gradient::new(), 2), (Gradient::new().same_size(Border::Mirror), 0)];
    let placements = [
        [Plain; 2],
        [Cropped(3); 2],
        [Transposed; 2],
        [Transposed, Plain],
        [Stepped, Plain],
        [Plain, Flipped],
    ];
    // The record is of the whole process.
    with_settings("", || {
        for ((height, width), [from, to]) in
            shapes.into_iter().flat_map(|shape| placements.map(|at| (shape, at)))
        {
            let image =
                Placed::new(device, &uniform::<T, _>((height, width), (0.0, 99.0), 1), from)?;
            for (gradient, growth) in &forms {
                let mut dx = Placed::output(device, (height, width + growth), to)?;
                let mut dy = Placed::output(device, (height + growth, width), to)?;
                let before = control::launches();
                gradient.run_into(&image.view(), &mut dx.view_mut(), &mut dy.view_mut())?;
                let launched = (control::launches() - before, control::last_block());
                assert_eq!(launched, (1, [32, 32, 1]), "{height}×{width}, {from:?} to {to:?}");
            }
        }
        Ok(())
    })
}
