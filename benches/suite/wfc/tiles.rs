//! The benchmarks' 40 tiles: land with roads, sea and forest. benches/peers/wfc uses them too.

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Ground {
    Land,
    Sea,
    Forest,
}

/// The ground at each end of an edge, and whether a road crosses it.
pub type Edge = (Ground, Ground, bool);

pub struct Tile {
    /// For -x, +x, -y and +y.
    pub edges: [Edge; 4],
    pub weight: u32,
}

impl Tile {
    /// The corners are in reading order, and the roads in that of the edges.
    fn new([a, b, c, d]: [Ground; 4], roads: [bool; 4], weight: u32) -> Self {
        let edges = [(a, c, roads[0]), (b, d, roads[1]), (a, b, roads[2]), (c, d, roads[3])];
        Self { edges, weight }
    }

    /// Whether `next` may come straight after it along x (axis 0) or y (1).
    pub fn fits(&self, axis: usize, next: &Self) -> bool {
        self.edges[2 * axis + 1] == next.edges[2 * axis]
    }
}

pub fn landscape() -> Vec<Tile> {
    let bits = |mask: u32| [1, 2, 4, 8].map(|bit| mask & bit != 0);
    let plain = |ground, weight| Tile::new([ground; 4], [false; 4], weight);
    // Grass, flowers and rocks.
    let mut tiles = Vec::from([24, 4, 2].map(|weight| plain(Ground::Land, weight)));
    for ground in [Ground::Sea, Ground::Forest] {
        tiles.push(plain(ground, 30));
        // Every border with the land but the two in which it only meets at a point.
        for mask in (1..15).filter(|mask| ![0b0110, 0b1001].contains(mask)) {
            let corners = bits(mask).map(|is_set| if is_set { ground } else { Ground::Land });
            tiles.push(Tile::new(corners, [false; 4], if mask.count_ones() == 2 { 4 } else { 2 }));
        }
    }
    // A road has no dead end.
    for mask in (0..16_u32).filter(|mask| mask.count_ones() >= 2) {
        let is_straight = [0b0011, 0b1100].contains(&mask);
        tiles.push(Tile::new([Ground::Land; 4], bits(mask), if is_straight { 6 } else { 1 }));
    }
    tiles
}

/// Whether every two neighbours fit in a row-major square of tile numbers.
pub fn is_legal(tiles: &[Tile], side: usize, grid: &[usize]) -> bool {
    let fit =
        |axis, first: usize, second: usize| tiles[grid[first]].fits(axis, &tiles[grid[second]]);
    grid.len() == side * side
        && (0..grid.len()).all(|cell| {
            (cell % side == 0 || fit(0, cell - 1, cell))
                && (cell < side || fit(1, cell - side, cell))
        })
}
