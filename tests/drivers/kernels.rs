//! Which code a card is given.

use warpline::Device;
use warpline::kernel::{Module, Source};

use crate::machine::{self, CUDA_11_7, CUDA_12_8, Machine};

/// What the driver was asked to load, in order.
fn loads(mut machine: Machine) -> Vec<String> {
    machine.run().lines().filter_map(|line| Some(line.strip_prefix("load ")?.to_owned())).collect()
}

fn run_a_built_in_kernel() -> Device {
    let device = Device::cuda(0).unwrap();
    let zeros = device.zeros::<f32, _>(8).unwrap();
    (&zeros + &zeros).unwrap();
    device
}

#[test]
fn a_desktop_card_gets_no_jetson_cubin_and_a_refused_cubin_gives_way_to_ptx() {
    if machine::is_inside() {
        Module::compile(&run_a_built_in_kernel(), "").unwrap();
        return;
    }
    for (card, toolkit, arch) in [("8 9", &CUDA_11_7, 86), ("10 3", &CUDA_12_8, 100)] {
        let machine = || Machine::new(&format!("0 13000 {card}")).with_toolkit("loader", toolkit);
        let (cubin, ptx) = (&*format!("sm_{arch}"), &*format!("compute_{arch}"));
        assert_eq!(loads(machine()), [cubin, cubin]);
        let refusing = machine().with_variable("WARPLINE_MOCK_REFUSES_CUBINS", "1");
        assert_eq!(loads(refusing), [cubin, ptx, cubin, ptx]);
    }
}

#[test]
fn the_driver_gets_the_architecture_that_a_flag_names() {
    if machine::is_inside() {
        Module::compile(&Device::cuda(0).unwrap(), Source::new("").flag("-arch=sm_90a")).unwrap();
        return;
    }
    assert_eq!(loads(Machine::new("0 13000 9 0").with_toolkit("loader", &CUDA_12_8)), ["sm_90a"]);
}

#[test]
#[ignore = "needs a build by nvcc 13.0 with WARPLINE_CUDA_ARCHS=90a"]
fn a_refused_embedded_cubin_gives_way_to_the_embedded_ptx() {
    if machine::is_inside() {
        run_a_built_in_kernel();
        return;
    }
    let machine = || Machine::new("0 13000 9 0").with_variable("WARPLINE_KERNELS", "embedded");
    assert_eq!(loads(machine()), ["nvcc's cubin"]);
    let refusing = machine().with_variable("WARPLINE_MOCK_REFUSES_CUBINS", "1");
    assert_eq!(loads(refusing), ["nvcc's cubin", "nvcc's PTX"]);
}
