//! The tile sets of mxgmn's WaveFunctionCollapse: tiles with a symmetry, and pairs side by side.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use roxmltree::{Document, Node, ParsingOptions};
use warpline::wfc::TileSet;

use super::pose::{Pose, Symmetry};
use super::tile::{Tile, parse_weight};
use crate::formats::text::quoted;
use crate::notes::Note;

/// A tile of the file, whose distinct poses are tiles of the set.
#[derive(Clone, Copy)]
struct Family {
    /// None if the subset leaves it out.
    first: Option<usize>,
    symmetry: Symmetry,
}

struct Reader<'a> {
    folder: &'a Path,
    /// Whether each pose has a picture of its own.
    unique: bool,
    /// The names of the only tiles to use.
    members: Option<Vec<&'a str>>,
    families: HashMap<&'a str, Family>,
    /// How many poses the file has had, in the subset or not.
    poses: usize,
    tiles: Vec<Tile>,
    /// Along x and along y.
    pairs: [Vec<(usize, usize)>; 2],
}

pub fn parse(
    text: &str,
    folder: &Path,
    subset: Option<&str>,
    note: &Note<'_>,
) -> Result<(TileSet, Vec<Tile>)> {
    let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
    let document = Document::parse_with_options(text, options).context("cannot read this XML")?;
    let root = document.root_element();
    let unique = match &*root.attribute("unique").unwrap_or("false").trim().to_ascii_lowercase() {
        "true" | "1" => true,
        "false" | "0" => false,
        other => bail!("unique is {}, not True or False", quoted(other)),
    };
    let members = subset.map(|name| members_of(root, name)).transpose()?;
    let (families, poses, tiles, pairs) = Default::default();
    let mut reader = Reader { folder, unique, members, families, poses, tiles, pairs };
    for tile in items(root, "tiles", "tile")? {
        let name = attribute(tile, "name")?;
        let title = format!("tile {}", quoted(name));
        reader.add_family(tile, name, &title).context(title)?;
    }
    for neighbour in items(root, "neighbors", "neighbor")? {
        reader.add_pair(attribute(neighbour, "left")?, attribute(neighbour, "right")?)?;
    }
    for name in reader.members.iter().flatten().filter(|it| !reader.families.contains_key(*it)) {
        note.say(&format!("the subset names the unknown tile {}", quoted(name)));
    }
    Ok((TileSet::from_pairs(reader.tiles.len(), &reader.pairs)?, reader.tiles))
}

fn members_of<'a>(root: Node<'a, '_>, name: &str) -> Result<Vec<&'a str>> {
    let subsets = items(root, "subsets", "subset")?;
    let name_of = |subset: &Node<'a, '_>| subset.attribute("name").unwrap_or_default().trim();
    let names: Vec<_> = subsets.iter().map(|subset| quoted(name_of(subset))).collect();
    let unknown = || format!("there is no subset {}, only {}", quoted(name), names.join(", "));
    let subset = subsets.iter().find(|it| name_of(it) == name.trim()).with_context(unknown)?;
    let tiles = subset.children().filter(|node| node.has_tag_name("tile"));
    tiles.map(|tile| attribute(tile, "name")).collect()
}

impl<'a> Reader<'a> {
    fn add_family(&mut self, node: Node<'_, '_>, name: &'a str, title: &str) -> Result<()> {
        let class = node.attribute("symmetry").unwrap_or("X").trim();
        let unknown = || format!("the symmetry {} is not X, I, \\, T, L or F", quoted(class));
        let symmetry = Symmetry::named(class).with_context(unknown)?;
        let weight = parse_weight(node.attribute("weight"))?;
        let is_used = self.members.as_ref().is_none_or(|members| members.contains(&name));
        let family = Family { first: is_used.then_some(self.tiles.len()), symmetry };
        ensure!(self.families.insert(name, family).is_none(), "another tile has this name");
        for number in (0..symmetry.distinct_poses()).filter(|_| is_used) {
            let (file, pose) = match self.unique {
                true => (format!("{name} {number}.png"), Pose::default()),
                false => (format!("{name}.png"), Pose::numbered(number)),
            };
            let picture = Some((self.folder.join(file), pose));
            let number = u16::try_from(self.poses + number).context("there are too many tiles")?;
            self.tiles.push(Tile { title: title.to_owned(), number, weight, picture });
        }
        self.poses += symmetry.distinct_poses();
        Ok(())
    }

    /// Allows a pair, turned and mirrored as a whole in all eight ways.
    fn add_pair(&mut self, left: &str, right: &str) -> Result<()> {
        let pair = [self.find(left)?, self.find(right)?];
        let mirrored = [pair[1], pair[0]].map(|(family, pose)| (family, pose.mirrored()));
        for mut pair in [pair, mirrored] {
            for axis in [0, 1, 0, 1] {
                let [first, second] =
                    pair.map(|(it, pose)| Some(it.first? + it.symmetry.number_of(pose)));
                self.pairs[axis].extend(first.zip(second));
                pair = pair.map(|(family, pose)| (family, pose.turned()));
                // A turn takes the right to the top, and the top to the left.
                if axis == 0 {
                    pair.reverse();
                }
            }
        }
        Ok(())
    }

    /// A name, and then perhaps the number of a pose.
    fn find(&self, mention: &str) -> Result<(Family, Pose)> {
        let (name, pose) = match mention.rsplit_once(' ') {
            Some((name, pose)) if !self.families.contains_key(mention) => (name.trim_end(), pose),
            _ => (mention, "0"),
        };
        let mention = quoted(mention);
        let family = self.families.get(name);
        let family =
            family.with_context(|| format!("a neighbor names the unknown tile {mention}"))?;
        let pose = pose.parse().ok().filter(|&pose| pose < 8);
        let pose =
            pose.with_context(|| format!("the neighbor {mention} needs a pose of 0 to 7"))?;
        Ok((*family, Pose::numbered(pose)))
    }
}

fn items<'a, 'text>(root: Node<'a, 'text>, list: &str, item: &str) -> Result<Vec<Node<'a, 'text>>> {
    let lists = root.children().filter(|node| node.has_tag_name(list));
    let items: Vec<_> =
        lists.flat_map(|list| list.children()).filter(|node| node.has_tag_name(item)).collect();
    ensure!(!items.is_empty(), "there is no <{item}> inside a <{list}>");
    Ok(items)
}

fn attribute<'a>(node: Node<'a, '_>, name: &str) -> Result<&'a str> {
    node.attribute(name).map(str::trim).with_context(|| {
        let line = node.document().text_pos_at(node.range().start).row;
        format!("line {line}: the <{}> has no {name}", node.tag_name().name())
    })
}
