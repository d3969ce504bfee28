//! Each kernel's source: its constants, and its files in `shaders/`.

use super::Variant;
use super::kernel::{HALVINGS, Kernel, PEAK_STEPS, SQUARE, cell_words, words};
use super::task::MAX_TASKS;
use super::wgsl::Wgsl;
use crate::layers::{CONTRAST_FLOOR, CONTRAST_GAIN, CONTRAST_RADIUS, GRADIENT_CEILING, HALO};
use crate::plan::{CELL, DEPTH, FEATURE_TOTAL, Features, Finish, mean_bits};
use crate::spectrum::{GEODESIC_COSINE, LOGARITHM_COSINE};
use crate::{Descriptor, Layer, Size, Term};

macro_rules! include_shaders {
    ($wgsl:expr, $($name:literal),+) => {{
        $($wgsl.include(include_str!(concat!("../../../shaders/", $name, ".wgsl")));)+
    }};
}

impl Kernel {
    pub fn source(&self, variant: Variant) -> String {
        let (mut wgsl, group, items) = (Wgsl::default(), self.group(variant), self.items(variant));
        wgsl.put("GROUP", format_args!("vec2({}u, {}u)", group.width, group.height));
        wgsl.numbers([("MAX_TASKS", MAX_TASKS)]);
        include_shaders!(wgsl, "common");
        match *self {
            Self::Unpack => include_shaders!(wgsl, "unpack"),
            Self::Octaves => {
                wgsl.numbers([("HALVINGS", HALVINGS)]);
                include_shaders!(wgsl, "octaves");
            }
            Self::Resize => {
                wgsl.numbers([("ROWS", self.block().height)]);
                include_shaders!(wgsl, "resize");
            }
            Self::Layers(ref layers) => {
                wgsl.layers(layers, self.block());
                include_shaders!(wgsl, "stored_layers");
            }
            Self::CellSums(ref features) => {
                wgsl.layers(&features.layers, self.block());
                wgsl.cells(features);
                include_shaders!(wgsl, "cell_sums");
            }
            Self::PairSums { layers, term } => {
                wgsl.channels(layers, term);
                wgsl.put("PACKED", variant == Variant::PackedBytes);
                include_shaders!(wgsl, "pair_sums");
            }
            Self::Integral { .. } => {
                wgsl.numbers([("RUN", 8)]);
                include_shaders!(wgsl, "integral");
            }
            Self::FineIntegral { layers, term } => {
                wgsl.channels(layers, term);
                wgsl.numbers([("SQUARE", SQUARE)]);
                wgsl.put("STAGED", group.width % term.channels(layers) == 0);
                include_shaders!(wgsl, "fine_integral");
            }
            Self::Corners => include_shaders!(wgsl, "corners"),
            Self::DirectSums { layers, term } => {
                wgsl.channels(layers, term);
                include_shaders!(wgsl, "direct_sums");
            }
            Self::Matrices { layers, descriptor } => {
                wgsl.channels(layers, descriptor.term());
                wgsl.numbers([("PATCHES", items.width)]);
                wgsl.put("BROWNIAN", descriptor == Descriptor::Brownian);
                wgsl.put("CORRELATION", descriptor == Descriptor::Correlation);
                include_shaders!(wgsl, "matrices");
            }
            Self::Features(ref features) => wgsl.features(features),
            Self::Scores { pairs, columns, rows, step } => {
                wgsl.numbers([("PAIRS", pairs), ("STEP", step)]);
                wgsl.numbers([("PATCH_COLUMNS", columns), ("PATCH_ROWS", rows)]);
                include_shaders!(wgsl, "hits", "scores");
            }
            Self::Cascade { planes, late } => {
                wgsl.numbers([("PLANES", planes), ("DEPTH", DEPTH), ("BATCH", items.area())]);
                wgsl.put("LATE", late);
                include_shaders!(wgsl, "hits", "cascade");
                match variant {
                    Variant::Subgroups => include_shaders!(wgsl, "rank_by_subgroups"),
                    _ => include_shaders!(wgsl, "rank"),
                }
            }
            Self::Logarithms { side } => {
                wgsl.numbers([("SIDE", side), ("MATRICES", items.width)]);
                wgsl.put("COSINE", LOGARITHM_COSINE);
                include_shaders!(wgsl, "jacobi", "logarithms");
            }
            Self::Euclidean => include_shaders!(wgsl, "euclidean"),
            Self::Receipt => include_shaders!(wgsl, "receipt"),
            Self::Peak => {
                wgsl.numbers([("CHAINS", 8), ("STEPS", PEAK_STEPS)]);
                include_shaders!(wgsl, "peak");
            }
            Self::Geodesics { side } => {
                wgsl.numbers([("SIDE", side), ("MATRICES", items.width)]);
                wgsl.put("COSINE", GEODESIC_COSINE);
                include_shaders!(wgsl, "jacobi", "geodesics");
            }
        }
        wgsl.finish()
    }
}

impl Wgsl {
    fn channels(&mut self, layers: usize, term: Term) {
        self.numbers([("LAYERS", layers), ("WORDS", words(layers))]);
        self.numbers([("CHANNELS", term.channels(layers))]);
        self.put("PRODUCT", term == Term::Product);
    }

    fn layers(&mut self, layers: &[Layer], block: Size) {
        self.numbers([
            ("BLOCK_WIDTH", block.width),
            ("BLOCK_HEIGHT", block.height),
            ("WORDS", words(layers.len())),
            ("HALO", HALO),
            ("CONTRAST_RADIUS", CONTRAST_RADIUS),
            ("SIDE", 2 * CONTRAST_RADIUS + 1),
            ("CONTRAST_GAIN", CONTRAST_GAIN as usize),
            ("CONTRAST_FLOOR", CONTRAST_FLOOR as usize),
            ("GRADIENT_CEILING", GRADIENT_CEILING as usize),
        ]);
        self.put("WANTS_GRADIENTS", layers.iter().any(|layer| layer.is_gradient()));
        self.put("WANTS_FILTERS", layers.iter().any(|layer| matches!(layer, Layer::Filtered(..))));
        self.put("WANTS_LAB", layers.iter().any(|layer| layer.is_lab()));
        // Naming only the wanted fields lets the driver drop the work for the others.
        self.line("fn chosen(layers: Layers, word: u32) -> vec4<i32> {");
        for (word, four) in layers.chunks(4).enumerate() {
            let fields = [0, 1, 2, 3].map(|byte| match four.get(byte).unwrap_or(&Layer::Zero) {
                Layer::Filtered(channel, filter) => {
                    format!("layers.{}[{}]", filter.name(), *channel as usize)
                }
                plain => format!("layers.{plain}"),
            });
            self.line(format_args!("if word == {word}u {{ return vec4({}); }}", fields.join(", ")));
        }
        self.line("return vec4(0);\n}");
        include_shaders!(self, "layers");
    }

    fn cells(&mut self, features: &Features) {
        let [own, all] = cell_words(features);
        self.numbers([("LAYERS", features.layers.len()), ("PAIRED", features.paired())]);
        self.numbers([("OWN_WORDS", own), ("CELL_WORDS", all)]);
    }

    fn features(&mut self, features: &Features) {
        self.cells(features);
        self.numbers([("SPAN", features.patch / CELL)]);
        self.numbers([("ENTRY_BITS", features.entry_bits() as usize)]);
        if features.finish == Finish::Shares {
            self.numbers([("PAIRS", features.pairs()), ("FEATURE_TOTAL", FEATURE_TOTAL as usize)]);
            return include_shaders!(self, "brownian", "shares");
        }
        let doubled =
            features.layers.iter().rev().fold(0, |bits, &layer| 2 * bits + mean_bits(layer));
        self.numbers([
            ("PLANES", features.lines()),
            ("SQUARES", features.spans().count()),
            ("ENTRY_SCALE", features.entry_scale() as usize),
            ("DOUBLED", doubled as usize),
        ]);
        include_shaders!(self, "brownian", "bytes");
    }
}

#[cfg(test)]
mod tests {
    use naga::back::{hlsl, msl, spv};
    use naga::valid::{Capabilities, ValidationFlags, Validator};

    use super::super::MAX_JACOBI_SIDE;
    use super::*;
    use crate::detect::Model;
    use crate::limits::MAX_INTEGRAL_LAYERS;

    fn kernels() -> Vec<Kernel> {
        let features = Model::people_linear().recipe.features;
        let mut kernels =
            vec![Kernel::Unpack, Kernel::Octaves, Kernel::Resize, Kernel::Integral { long: true }];
        kernels.extend([Kernel::Peak, Kernel::Receipt, Kernel::scores(&features)]);
        kernels.extend([true, false].map(|late| Kernel::Cascade { planes: 73, late }));
        kernels.extend([Layer::all().collect(), Layer::RGB.to_vec()].map(Kernel::Layers));
        for (count, finish) in [(3, 0), (16, 12), (Features::MOST_LAYERS, Features::MOST_PAIRED)]
            .map(|(count, paired)| (count, Finish::Bytes { paired }))
            .into_iter()
            .chain([3, 10].map(|count| (count, Finish::Shares)))
        {
            let layers =
                crate::LayerSet::new(Vec::from_iter(Layer::all().skip(2).take(count))).unwrap();
            kernels.extend(Kernel::features(&Features { layers, finish, ..features }));
        }
        for (layers, descriptor) in [1, 2, 3, 4, 5, 11, 12, 15, 16, 31]
            .into_iter()
            .zip(Descriptor::ALL.into_iter().cycle())
            .chain(Descriptor::ALL.map(|kind| (MAX_INTEGRAL_LAYERS, kind)))
        {
            kernels.extend([
                Kernel::PairSums { layers, term: descriptor.term() },
                Kernel::FineIntegral { layers, term: descriptor.term() },
                Kernel::Matrices { layers, descriptor },
            ]);
        }
        for (layers, term) in [(1, Term::AbsDiff), (13, Term::Product), (256, Term::AbsDiff)] {
            kernels.extend([Kernel::DirectSums { layers, term }, Kernel::Corners]);
        }
        kernels.extend(
            [1, 2, 3, 4, 5, 11, 12, 16, 31, 32, 45, MAX_JACOBI_SIDE]
                .into_iter()
                .flat_map(|side| [Kernel::Logarithms { side }, Kernel::Geodesics { side }])
                .chain([Kernel::Euclidean]),
        );
        kernels
    }

    #[test]
    fn every_kernel_is_valid_fits_webgpu_and_translates_to_spirv_msl_and_hlsl() {
        let limits = wgpu::Limits::default();
        let others = [
            (Variant::PackedBytes, Kernel::PairSums { layers: 12, term: Term::AbsDiff }),
            (Variant::Subgroups, Kernel::Cascade { planes: 73, late: false }),
            (Variant::SmallGroups, Kernel::FineIntegral { layers: 4, term: Term::Product }),
        ];
        for (variant, kernel) in
            kernels().into_iter().map(|kernel| (Variant::Portable, kernel)).chain(others)
        {
            let source = kernel.source(variant);

            let mut capabilities = Capabilities::empty();
            capabilities.set(Capabilities::SUBGROUP, variant == Variant::Subgroups);
            let module = naga::front::wgsl::parse_str(&source)
                .unwrap_or_else(|error| panic!("{}", error.emit_to_string(&source)));
            let info = Validator::new(ValidationFlags::all(), capabilities)
                .validate(&module)
                .unwrap_or_else(|error| panic!("{}", error.emit_to_string(&source)));

            let shared = module
                .global_variables
                .iter()
                .filter(|(_, variable)| variable.space == naga::AddressSpace::WorkGroup);
            let shared_bytes: u32 = shared
                .map(|(_, variable)| {
                    module.types[variable.ty].inner.size(module.to_ctx()).next_multiple_of(16)
                })
                .sum();
            assert!(shared_bytes <= limits.max_compute_workgroup_storage_size, "{kernel:?}");
            assert!(
                kernel.group(variant).area() as u32 <= limits.max_compute_invocations_per_workgroup,
                "{kernel:?}"
            );

            spv::write_vec(&module, &info, &spv::Options::default(), None).unwrap();
            let metal = msl::Options { lang_version: (2, 1), ..Default::default() };
            let (_, translated) =
                msl::write_string(&module, &info, &metal, &msl::PipelineOptions::default())
                    .unwrap();
            assert!(translated.entry_point_names.iter().all(Result::is_ok), "{kernel:?}");
            let (options, pipeline) = (hlsl::Options::default(), hlsl::PipelineOptions::default());
            let translated = hlsl::Writer::new(&mut String::new(), &options, &pipeline)
                .write(&module, &info, None)
                .unwrap();
            assert!(translated.entry_point_names.iter().all(Result::is_ok), "{kernel:?}");
        }
    }
}
