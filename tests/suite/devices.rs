use std::time::Duration;

use warpline::{Device, DeviceKind, ErrorKind, KernelSource, Preference};

use crate::support::*;

cases![
    is_listed_with_its_limits,
    is_equal_only_on_one_queue,
    is_chosen_by_requirement,
    is_chosen_by_preference,
    events_order_and_time_work,
];

fn is_listed_with_its_limits(device: &Device) -> Result<()> {
    let (info, all) = (device.info(), Device::list());
    let listed = all.iter().find(|listed| listed.ordinal() == info.ordinal()).unwrap();
    assert_eq!((listed.name(), listed.to_string()), (info.name(), device.to_string()));
    assert_eq!(all.last().unwrap().kind(), DeviceKind::Cpu);
    assert!(!info.name().is_empty() && info.memory() > 1 << 28 && info.compute_units() > 0);

    let is_gpu = info.kind() == DeviceKind::Cuda;
    assert_eq!(info.kernels()? != KernelSource::Native, is_gpu);
    assert_eq!(info.compute_capability().is_some(), is_gpu);
    let limits = info.launch_limits().map(|limits| (limits.threads_per_block(), limits.grid()[1]));
    assert_eq!(limits, is_gpu.then_some((1024, 65_535)));
    Ok(())
}

fn is_equal_only_on_one_queue(device: &Device) -> Result<()> {
    assert_eq!(Device::open(device.info())?, Device::open(device.info())?);
    assert_eq!(&device.clone(), device);
    assert_ne!(&device.new_stream()?, device);
    Ok(())
}

fn is_chosen_by_requirement(device: &Device) -> Result<()> {
    let chosen = Device::matching(|info| info.kind() == device.info().kind())?;
    assert_eq!(chosen, Device::open(device.info())?);
    assert_error(Device::matching(|_| false), ErrorKind::NoDevice, &[device.info().name()]);
    assert!(Device::cuda(usize::MAX).unwrap_err().to_string().contains(&usize::MAX.to_string()));
    Ok(())
}

fn is_chosen_by_preference(device: &Device) -> Result<()> {
    let is_gpu = device.info().kind() == DeviceKind::Cuda;
    let preference = if is_gpu { Preference::Gpu } else { Preference::Cpu };
    assert_eq!(Device::prefer(preference), Device::open(device.info())?);
    let most = Device::prefer(Preference::MostComputeUnits);
    assert!(most.info().compute_units() >= device.info().compute_units());
    let best = Device::best();
    assert_eq!(best.fallback_reason().is_some(), best == Device::cpu());
    Ok(())
}

fn events_order_and_time_work(device: &Device) -> Result<()> {
    let start = device.record_event()?;
    let _filled = device.full(1 << 20, 1_u8)?;
    let other = device.new_stream()?;
    let middle = device.record_event()?;
    other.wait_for(&middle)?;
    let end = other.record_event()?;
    end.synchronize()?;
    assert!(middle.is_done()?);
    assert!(end.elapsed_since(&start)? >= middle.elapsed_since(&start)?);
    assert_eq!(start.elapsed_since(&end)?, Duration::ZERO);
    let of_cpu = Device::cpu().record_event()?;
    assert_eq!(of_cpu.elapsed_since(&start).is_ok(), device.info().kind() == DeviceKind::Cpu);
    Ok(device.synchronize()?)
}

const _: () = {
    const fn shareable<T: Send + Sync>() {}
    shareable::<(Device, warpline::Event, warpline::Error, warpline::Gradients<i16>)>();
    shareable::<warpline::ViewMut<'_, f32, ndarray::IxDyn>>();
};
