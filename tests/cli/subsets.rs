//! `warpline wfc --subset`.

use std::collections::BTreeSet;
use std::fs;

use warpline::ndarray::array;

use crate::files::png;
use crate::support::{Run, Sandbox, assert_mentions};
use crate::tile_sets::PIPES;

/// The tiles are 0 and 1, 2, 3 to 6, and 7.
const SET: &str = r#"<set>
<tiles><tile name="pipe" symmetry="I"/><tile name="sand"/><tile name="t" symmetry="T"/><tile name="sea"/></tiles>
<neighbors><neighbor left="pipe" right="sand"/><neighbor left="sand" right="sand"/><neighbor left="t" right="sand"/>
<neighbor left="pipe 1" right="sand"/><neighbor left="sand" right="sea"/><neighbor left="sea" right="sea"/></neighbors>
<subsets><subset name="Open coast"><tile name="sea"/><tile name="sand"/></subset>
<subset name="Dry"><tile name="pipe"/><tile name="sand"/><tile name="lava"/></subset></subsets>
</set>"#;

fn run(sandbox: &Sandbox, subset: &str, arguments: &str) -> String {
    let mut command = sandbox.command(&format!("wfc Set.xml {arguments} --subset"));
    let run = Run::of(command.arg(subset));
    assert_eq!(run.status, Some(0), "{}", run.stderr);
    run.stderr
}

#[test]
fn only_its_tiles_are_used_and_they_keep_their_numbers() {
    let sandbox = Sandbox::with("Set.xml", SET.as_bytes());
    for (subset, want) in [("Open coast", &[2, 7][..]), ("Dry", &[0, 1, 2])] {
        // A lone cell has no neighbour to rule anything out.
        for size in ["1x1", "5x1"] {
            let notes = run(&sandbox, subset, &format!("--size {size} --count 60 -o out.npy"));
            assert_eq!(notes.contains("unknown tile 'lava'"), subset == "Dry");
            let used: BTreeSet<_> =
                sandbox.load_array("out.npy").1.iter().map(|&it| it as u8).collect();
            assert_eq!(Vec::from_iter(used), want);
        }
    }
}

#[test]
fn a_picture_needs_only_the_images_of_the_subset() {
    let sandbox = Sandbox::with("Set.xml", SET.as_bytes());
    fs::create_dir(sandbox.path("Set")).unwrap();
    sandbox.write("Set/sand.png", &png(&array![[[20]]], 8, None, None));
    sandbox.write("Set/sea.png", &png(&array![[[70]]], 8, None, None));
    run(&sandbox, "Open coast", "--size 9x8 -o out.png");
    run(&sandbox, "Open coast", "--size 9x8 -o out.npy");
    assert_eq!(sandbox.load_picture("out.png").1, sandbox.load_array("out.npy").1 * 10.0);
}

#[test]
fn an_unknown_name_is_told_those_that_exist() {
    for (set, words) in [
        (SET, &["'Wet'", "'Open coast', 'Dry'"][..]),
        (PIPES, &["no <subset>"]),
        (r#"{"tiles": [{"edges": [0, 0, 0, 0]}]}"#, &["XML", "subsets"]),
    ] {
        let sandbox = Sandbox::with("set", set.as_bytes());
        let mut command = sandbox.command("wfc set --size 2x2 --subset Wet -o out.npy");
        assert_mentions(&sandbox.failure(1, &mut command), words);
    }
}
