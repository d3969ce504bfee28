//! The sums behind arbitrary regions: corners of integral images, and pieces of float layers.

use ndarray::{ArrayView2, ArrayViewMut2, s};

use super::kernel::{Kernel, words};
use super::recording::Recording;
use super::sources::Feed;
use super::task::{Plane, Task};
use super::workspace::Slot;
use crate::descriptor::triangle_len;
use crate::moments::Moments;
use crate::plan::{Cuts, Pieces, Source, size_of_array};
use crate::{Result, Size, Term};

impl Recording<'_> {
    pub fn read_corners(
        &mut self,
        source: Source<'_>,
        term: Term,
        cuts: Cuts<'_>,
        places: &[[u32; 2]],
        mut out: ArrayViewMut2<'_, u32>,
    ) -> Result<()> {
        let integrals = self.integrals(Feed::Host(source), term, cuts)?;
        let args = [self.table(places.as_flattened().iter().copied()), out.ncols(), 0, 0];
        let corners = self.plane(Slot::Results, Size::new(out.len(), 1), 1);
        self.dispatch(
            Kernel::Corners,
            [Slot::Sums, Slot::Results],
            &[Task { args, ..Task::new(integrals, corners) }],
        );
        let shape = out.dim();
        self.read(Slot::Results, out.len(), |sums| {
            out.assign(&ArrayView2::from_shape(shape, sums).expect("the words fill the shape"))
        })
    }

    pub fn read_direct_sums(
        &mut self,
        pieces: &Pieces<'_>,
        mut out: ArrayViewMut2<'_, f64>,
    ) -> Result<()> {
        let (Moments { term, layers }, count) = (pieces.moments, pieces.list.len());
        self.upload_words(Slot::Layers, pieces.values.to_slice().expect("the layout is standard"))?;
        let table = self.table(pieces.list.iter().flat_map(|piece| {
            let [x, y, width, height] =
                [piece.area.x, piece.area.y, piece.area.size.width, piece.area.size.height]
                    .map(|value| value as u32);
            [x, y, width, height, piece.shift[0].to_bits(), piece.shift[1].to_bits()]
        }));
        let [x_layer, y_layer] = pieces.positions.map(|layer| layer.unwrap_or(usize::MAX));
        let task = Task {
            input: Plane { size: size_of_array(&pieces.values), offset: 0 },
            output: self.plane(Slot::Results, Size::new(count, 1), layers + out.ncols()),
            size: Size::new(count * triangle_len(words(layers)), 1),
            args: [table, x_layer, y_layer, 0],
        };
        self.dispatch(Kernel::DirectSums { layers, term }, [Slot::Layers, Slot::Results], &[task]);
        self.read(Slot::Results, count * (layers + out.ncols()), |found| {
            let found = ArrayView2::<f32>::from_shape(
                (count, layers + out.ncols()),
                bytemuck::cast_slice(found),
            )
            .expect("the words fill the shape");
            out.zip_mut_with(&found.slice(s![.., layers..]), |out, &value| *out = value.into());
            out.slice_mut(s![.., ..layers])
                .zip_mut_with(&found.slice(s![.., ..layers]), |mean, &pivot| {
                    *mean += f64::from(pivot)
                });
        })
    }
}
