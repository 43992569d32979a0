use std::fmt::Debug;

use bytemuck::{Pod, Zeroable};
use ndarray::{Array2, ArrayD, IxDyn, NewAxis, SliceInfo, SliceInfoElem, arr0, array, s};
use proptest::prelude::*;
use warpline::{Device, Element, ErrorKind};

use crate::support::*;

cases![
    copies_between_any_layouts<u8>,
    copies_between_any_layouts<i16>,
    copies_between_any_layouts<f64>,
    copies_between_any_layouts<Rgb>,
    copies_between_any_layouts<Particle>,
    fill_sets_the_view_alone<u8>,
    fill_sets_the_view_alone<u16>,
    fill_sets_the_view_alone<f32>,
    fill_sets_the_view_alone<u64>,
    fill_sets_the_view_alone<Rgb>,
    fill_sets_the_view_alone<Particle>,
    host_layouts_keep_their_logical_order,
    slices_as_ndarray_does,
    views_may_start_anywhere,
    many_axes_and_none,
    empty_arrays,
    long_and_thin,
    bad_slices_are_errors,
    wrong_shapes_and_devices_are_errors,
    unstorable_elements_are_errors,
    arrays_move_between_devices,
    huge_array_counts_its_last_element,
];

type Rgb = [u8; 3];

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
struct Particle {
    position: [f32; 3],
    id: u32,
    mass: f64,
}

fn copies_between_any_layouts<T: Element + Debug>(device: &Device) -> Result<()> {
    property((1..20_usize, 1..70_usize, placements(), placements()), |(rows, columns, from, to)| {
        let values = random_bits::<T, _>((rows, columns), 1);
        let source = Placed::new(device, &values, from)?;
        assert_same_bits(&source.view().to_host()?, &values);
        assert_same_bits(&source.view().try_clone()?.to_host()?, &values);

        let mut target = Placed::output(device, values.dim(), to)?;
        target.view_mut().copy_from(&source.view())?;
        assert_same_bits(&target.read()?, &values);

        let others = random_bits::<T, _>((rows, columns), 2);
        target.view_mut().copy_from_host(&others)?;
        assert_same_bits(&target.read()?, &others);
        Ok(())
    })
}

fn fill_sets_the_view_alone<T: Element + Debug>(device: &Device) -> Result<()> {
    property((1..9_usize, 1..70_usize, placements(), 0..3_u64), |(rows, columns, at, seed)| {
        let value = if seed == 0 { T::zeroed() } else { random_bits(1, seed)[0] };
        let mut target = Placed::output(device, (rows, columns), at)?;
        target.view_mut().fill(value)?;
        assert_same_bits(&target.read()?, &Array2::from_elem((rows, columns), value));
        Ok(())
    })
}

fn host_layouts_keep_their_logical_order(device: &Device) -> Result<()> {
    let host = random_bits::<u16, _>((6, 7, 8), 1);
    let row = host.slice(s![..1, 2..3, ..]);
    for view in [
        host.t(),
        host.view().permuted_axes([1, 0, 2]),
        host.slice(s![..;-1, .., ..;-1]),
        host.slice(s![1..;2, ..;3, 1..7]),
        row.broadcast((4, 5, 8)).unwrap(),
    ] {
        let array = device.upload(&view)?;
        assert!(array.is_contiguous());
        assert_eq!(array.to_host()?, view);

        let mut target = ndarray::Array3::zeros(view.t().raw_dim());
        let mut backwards = target.slice_mut(s![..;-1, .., ..]).reversed_axes();
        array.copy_to_host(&mut backwards)?;
        assert_eq!(backwards, view);
    }
    Ok(())
}

fn slices_as_ndarray_does(device: &Device) -> Result<()> {
    let host = random_bits::<i32, _>(IxDyn(&[5, 5, 5]), 1);
    let array = device.upload(&host)?;
    let step = prop_oneof![-3..0_isize, 1..4_isize];
    let part = prop_oneof![
        1 => (-5..5_isize).prop_map(SliceInfoElem::Index),
        4 => (-5..=5_isize, prop::option::of(-5..=5_isize), step)
            .prop_map(|(start, end, step)| SliceInfoElem::Slice { start, end, step }),
    ];
    property(prop::collection::vec(part, 3), |parts| {
        let parts = SliceInfo::<_, IxDyn, IxDyn>::try_from(parts)?;
        assert_eq!(array.slice(&parts)?.to_host()?, host.slice(&parts));
        Ok(())
    })?;
    let (first, second) = (s![1..;2, NewAxis, -1, ..;-1], s![..;-1, .., 1..4]);
    assert_eq!(array.slice(first)?.slice_move(second)?.to_host()?, host.slice(first).slice(second));
    let far = s![..;isize::MAX, ..;isize::MIN, 0];
    assert_eq!(array.slice(far)?.to_vec()?, [host[[0, 4, 0]]]);
    Ok(())
}

fn views_may_start_anywhere(device: &Device) -> Result<()> {
    let host = random_bits::<u8, _>(1100, 1);
    let source = device.upload(&host)?;
    for start in 1..16 {
        let mut target = device.zeros(1100)?;
        let (from, to) = (s![start..start + 1021], s![16 - start..1037 - start]);
        target.slice_mut(to)?.copy_from(&source.slice(from)?)?;
        let mut want = ndarray::Array1::zeros(1100);
        want.slice_mut(to).assign(&host.slice(from));
        assert_eq!(target.to_host()?, want);
    }
    Ok(())
}

fn many_axes_and_none(device: &Device) -> Result<()> {
    let host: ArrayD<u32> = random_bits(IxDyn(&[2, 3, 2, 2, 3, 2, 2, 2, 3]), 1);
    assert_eq!(device.upload(&host)?.t().to_host()?, host.t());
    let single = device.upload(&arr0(7_u8))?;
    assert_eq!((single.ndim(), single.len(), single.to_host()?), (0, 1, arr0(7)));
    Ok(())
}

fn empty_arrays(device: &Device) -> Result<()> {
    for shape in [&[0][..], &[0, 5], &[5, 0]] {
        let host = ArrayD::<f32>::zeros(shape);
        let mut array = device.upload(&host)?;
        array.fill(1.0)?;
        array.copy_from(&device.zeros(shape)?)?;
        assert!(array.is_empty());
        assert_eq!(array.t().try_clone()?.to_host()?, host.t());
    }
    Ok(())
}

fn long_and_thin(device: &Device) -> Result<()> {
    for shape in [(2_100_000, 1), (1, 2_100_000)] {
        let host = random_bits::<u8, _>(shape, 1);
        let backwards = s![..;-1, ..;-1];
        assert!(device.upload(&host)?.slice(backwards)?.to_host()? == host.slice(backwards));
    }
    Ok(())
}

fn bad_slices_are_errors(device: &Device) -> Result<()> {
    let (array, kind) = (device.zeros::<u8, _>((3, 4))?, ErrorKind::InvalidArgument);
    assert_error(array.slice(s![3, ..]), kind, &["slice", "3", "axis 0"]);
    assert_error(array.slice(s![.., ..5]), kind, &["5", "axis 1", "length 4"]);
    assert_error(array.slice(s![-4.., ..]), kind, &["-4"]);
    assert_error(array.slice(s![isize::MIN, ..]), kind, &["axis 0"]);
    let dynamic = device.zeros::<u8, _>(IxDyn(&[3, 4]))?;
    assert_error(dynamic.slice(s![..]), kind, &["[3, 4]"]);
    let still = [SliceInfoElem::Slice { start: 0, end: None, step: 0 }; 2];
    assert_error(dynamic.slice(&still[..]), kind, &["step", "axis 0"]);
    Ok(())
}

fn wrong_shapes_and_devices_are_errors(device: &Device) -> Result<()> {
    let (mut array, mut host) = (device.full((2, 3), 9_u8)?, Array2::ones((3, 2)));
    let (kind, shapes) = (ErrorKind::ShapeMismatch, &["[2, 3]", "[3, 2]"]);
    assert_error(array.copy_from(&device.upload(&host)?), kind, shapes);
    assert_error(array.copy_from_host(&host), kind, shapes);
    assert_error(array.copy_to_host(&mut host), kind, shapes);

    let other = device.new_stream()?;
    let names = [&*format!("{device:?}"), &format!("{other:?}")];
    assert_error(array.copy_from(&other.zeros((2, 3))?), ErrorKind::DeviceMismatch, &names);
    assert_eq!((array.to_vec()?, host), (vec![9; 6], Array2::ones((3, 2))));
    Ok(())
}

fn unstorable_elements_are_errors(device: &Device) -> Result<()> {
    assert_error(device.upload_slice(&[(); usize::MAX]), ErrorKind::InvalidArgument, &["()"]);
    assert_error(device.zeros::<[u8; 0], _>(3), ErrorKind::InvalidArgument, &["[u8; 0]"]);
    Ok(())
}

fn arrays_move_between_devices(device: &Device) -> Result<()> {
    let host = array![[1, 2, 3], [4, 5, 6]];
    for other in [Device::cpu(), device.new_stream()?, device.clone()] {
        let there = device.upload(&host)?.t().to_device(&other)?;
        let back = there.t().to_device(device)?;
        assert_eq!((there.device(), back.device()), (&other, device));
        assert_eq!(back.to_host()?, host);
    }
    Ok(())
}

fn huge_array_counts_its_last_element(device: &Device) -> Result<()> {
    let len = (1 << 32) + 5;
    let mut array = device.full(len, 7_u8)?;
    array.slice_mut(s![-1..])?.fill(200)?;
    assert_eq!(array.min_max()?, (7, 200));
    assert_eq!(array.slice(s![..;2])?.min_max()?, (7, 200));
    let reversed = array.slice(s![..;-1])?.try_clone()?;
    assert_eq!(reversed.slice(s![..;len as isize - 1])?.to_vec()?, [200, 7]);
    let host = array.to_vec()?;
    assert_eq!(host[len - 2..], [7, 200]);
    assert_eq!(device.upload_slice(&host)?.slice(s![-2..])?.to_vec()?, [7, 200]);
    Ok(())
}
