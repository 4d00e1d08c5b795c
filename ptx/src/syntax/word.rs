//! The instruction modifiers that are plain keywords.

use super::keyword::keywords;

keywords! {
    /// A modifier that is not a type, a state space, a vector length or a matrix shape. What it means
    /// depends on the opcode: `.lo` picks half of a product for `mul`, and is a comparison for `setp`.
    Word, prefix "." {
        // Rounding and floating point
        Rn = "rn", Rna = "rna", Rz = "rz", Rm = "rm", Rp = "rp", Rs = "rs", Rni = "rni", Rzi = "rzi",
        Rmi = "rmi", Rpi = "rpi", Ftz = "ftz", Noftz = "noftz", Sat = "sat", Satfinite = "satfinite",
        Relu = "relu", Approx = "approx", Full = "full", PropagateNan = "NaN", Xorsign = "xorsign",
        Abs = "abs", Oob = "oob", Pack = "pack", ScaledN2Ue8m0 = "scaled::n2::ue8m0",
        // Classes of `testp`
        Finite = "finite", Infinite = "infinite", Number = "number", Notanumber = "notanumber",
        Normal = "normal", Subnormal = "subnormal",
        // Integers and bits
        Lo = "lo", Hi = "hi", Wide = "wide", Cc = "cc", Shiftamt = "shiftamt", Clamp = "clamp",
        Wrap = "wrap", L = "l", R = "r", F4e = "f4e", B4e = "b4e", Rc8 = "rc8", Ecl = "ecl", Ecr = "ecr",
        Rc16 = "rc16", Po = "po", Shr7 = "shr7", Shr15 = "shr15",
        // Comparisons, with `lo` and `hi` above
        Eq = "eq", Ne = "ne", Lt = "lt", Le = "le", Gt = "gt", Ge = "ge", Ls = "ls", Hs = "hs", Equ = "equ",
        Neu = "neu", Ltu = "ltu", Leu = "leu", Gtu = "gtu", Geu = "geu", Num = "num", Nan = "nan",
        // Operations of atomics and reductions
        And = "and", Or = "or", Xor = "xor", Cas = "cas", Exch = "exch", Add = "add", Inc = "inc",
        Dec = "dec", Min = "min", Max = "max", Popc = "popc",
        // Memory order and scope
        Weak = "weak", Volatile = "volatile", Relaxed = "relaxed", Acquire = "acquire", Release = "release",
        AcqRel = "acq_rel", Sc = "sc", Mmio = "mmio", Cta = "cta", Cluster = "cluster", Gpu = "gpu",
        Gl = "gl", Sys = "sys",
        // Caches
        Ca = "ca", Cg = "cg", Cs = "cs", Lu = "lu", Cv = "cv", Wb = "wb", Wt = "wt", Nc = "nc", L1 = "L1",
        L2 = "L2", L1EvictNormal = "L1::evict_normal", L1EvictUnchanged = "L1::evict_unchanged",
        L1EvictFirst = "L1::evict_first", L1EvictLast = "L1::evict_last", L1NoAllocate = "L1::no_allocate",
        L2EvictNormal = "L2::evict_normal", L2EvictUnchanged = "L2::evict_unchanged",
        L2EvictFirst = "L2::evict_first", L2EvictLast = "L2::evict_last", L2CacheHint = "L2::cache_hint",
        L2Bytes64 = "L2::64B", L2Bytes128 = "L2::128B", L2Bytes256 = "L2::256B", Range = "range",
        Fractional = "fractional", Cvt = "cvt",
        // Addresses and control
        To = "to", Uni = "uni", Idx = "idx", Mask = "mask", LaunchDependents = "launch_dependents",
        // Warps and barriers
        Sync = "sync", Aligned = "aligned", Warp = "warp", Up = "up", Down = "down", Bfly = "bfly",
        All = "all", Any = "any", Ballot = "ballot", Arrive = "arrive", Red = "red", Wait = "wait",
        // Fences
        Proxy = "proxy", Alias = "alias", Async = "async", AsyncGeneric = "async::generic",
        Tensormap = "tensormap", TensormapGeneric = "tensormap::generic", MbarrierInit = "mbarrier_init",
        CpFenceproxy = "cp_fenceproxy", SyncRestrictSharedCta = "sync_restrict::shared::cta",
        SyncRestrictSharedCluster = "sync_restrict::shared::cluster",
        // Asynchronous copies and `mbarrier`
        Bulk = "bulk", Tensor = "tensor", Reduce = "reduce", Prefetch = "prefetch",
        CommitGroup = "commit_group", WaitGroup = "wait_group", WaitAll = "wait_all", Read = "read",
        BulkGroup = "bulk_group", CpMask = "cp_mask", MulticastCluster = "multicast::cluster",
        MulticastClusterAll = "multicast::cluster::all", Mbarrier = "mbarrier",
        MbarrierCompleteTxBytes = "mbarrier::complete_tx::bytes",
        MbarrierArriveOne = "mbarrier::arrive::one", Init = "init", Inval = "inval", ExpectTx = "expect_tx",
        CompleteTx = "complete_tx", ArriveDrop = "arrive_drop", NoComplete = "noComplete", Noinc = "noinc",
        TestWait = "test_wait", TryWait = "try_wait", Parity = "parity", PendingCount = "pending_count",
        Tile = "tile", TileGather4 = "tile::gather4", TileScatter4 = "tile::scatter4", Im2col = "im2col",
        Im2colW = "im2col::w", Im2colW128 = "im2col::w::128", Im2colNoOffs = "im2col_no_offs", Ld = "ld",
        LdReduce = "ld_reduce", St = "st", Cp = "cp", AccF16 = "acc::f16", AccF32 = "acc::f32",
        // Cluster launch control
        TryCancel = "try_cancel", QueryCancel = "query_cancel", IsCanceled = "is_canceled",
        GetFirstCtaid = "get_first_ctaid", GetFirstCtaidX = "get_first_ctaid::x",
        GetFirstCtaidY = "get_first_ctaid::y", GetFirstCtaidZ = "get_first_ctaid::z",
        // Tensor maps
        Replace = "replace", GlobalAddress = "global_address", Rank = "rank", BoxDim = "box_dim",
        GlobalDim = "global_dim", GlobalStride = "global_stride", ElementStride = "element_stride",
        Elemtype = "elemtype", InterleaveLayout = "interleave_layout", SwizzleMode = "swizzle_mode",
        SwizzleAtomicity = "swizzle_atomicity", FillMode = "fill_mode",
        // Textures and surfaces, with `r` above
        Dim1 = "1d", Dim2 = "2d", Dim3 = "3d", Dim4 = "4d", Dim5 = "5d", A1d = "a1d", A2d = "a2d",
        Cube = "cube", Acube = "acube", Dim2Ms = "2dms", A2dms = "a2dms", Base = "base", Level = "level",
        Grad = "grad", G = "g", B = "b", A = "a", P = "p", Trap = "trap", Zero = "zero", Texref = "texref",
        Samplerref = "samplerref", Surfref = "surfref", Width = "width", Height = "height", Depth = "depth",
        ChannelDataType = "channel_data_type", ChannelOrder = "channel_order",
        NormalizedCoords = "normalized_coords", ForceUnnormalizedCoords = "force_unnormalized_coords",
        FilterMode = "filter_mode", AddrMode0 = "addr_mode_0", AddrMode1 = "addr_mode_1",
        AddrMode2 = "addr_mode_2", ArraySize = "array_size", NumMipmapLevels = "num_mipmap_levels",
        NumSamples = "num_samples", MemoryLayout = "memory_layout",
        // Matrices, with `a` and `b` above
        Load = "load", Store = "store", Mma = "mma", MmaAsync = "mma_async", C = "c", D = "d", Row = "row",
        Col = "col", Trans = "trans", X1 = "x1", X2 = "x2", X4 = "x4", X8 = "x8", X16 = "x16", X32 = "x32",
        X64 = "x64", X128 = "x128", Sp = "sp", SpOrderedMetadata = "sp::ordered_metadata", Fence = "fence",
        BlockScale = "block_scale", Block16 = "block16", Block32 = "block32", ScaleVec1X = "scale_vec::1X",
        ScaleVec2X = "scale_vec::2X", ScaleVec4X = "scale_vec::4X", KindF16 = "kind::f16",
        KindTf32 = "kind::tf32", KindI8 = "kind::i8", KindF8f6f4 = "kind::f8f6f4",
        KindMxf8f6f4 = "kind::mxf8f6f4", KindMxf4 = "kind::mxf4", KindMxf4nvf4 = "kind::mxf4nvf4",
        // Tensor memory
        Alloc = "alloc", Dealloc = "dealloc", RelinquishAllocPermit = "relinquish_alloc_permit",
        Commit = "commit", Shift = "shift", Ashift = "ashift", Ws = "ws", CtaGroup1 = "cta_group::1",
        CtaGroup2 = "cta_group::2", WaitLd = "wait::ld", WaitSt = "wait::st",
        FenceBeforeThreadSync = "fence::before_thread_sync",
        FenceAfterThreadSync = "fence::after_thread_sync", Pack16b = "pack::16b", Unpack16b = "unpack::16b",
        Warpx4 = "warpx4", Warpx2Adjacent = "warpx2::01_23", Warpx2Alternate = "warpx2::02_13",
        Shape4x256b = "4x256b", Shape16x32bx2 = "16x32bx2", Shape16x64b = "16x64b",
        Shape16x128b = "16x128b", Shape16x256b = "16x256b", Shape32x32b = "32x32b",
        Shape32x128b = "32x128b", Shape64x128b = "64x128b", Shape128x128b = "128x128b",
        Shape128x256b = "128x256b", CollectorAFill = "collector::a::fill",
        CollectorAUse = "collector::a::use", CollectorALastuse = "collector::a::lastuse",
        CollectorADiscard = "collector::a::discard", CollectorB0Fill = "collector::b0::fill",
        CollectorB0Use = "collector::b0::use", CollectorB0Lastuse = "collector::b0::lastuse",
        CollectorB0Discard = "collector::b0::discard", CollectorB1Fill = "collector::b1::fill",
        CollectorB1Use = "collector::b1::use", CollectorB1Lastuse = "collector::b1::lastuse",
        CollectorB1Discard = "collector::b1::discard", CollectorB2Fill = "collector::b2::fill",
        CollectorB2Use = "collector::b2::use", CollectorB2Lastuse = "collector::b2::lastuse",
        CollectorB2Discard = "collector::b2::discard", CollectorB3Fill = "collector::b3::fill",
        CollectorB3Use = "collector::b3::use", CollectorB3Lastuse = "collector::b3::lastuse",
        CollectorB3Discard = "collector::b3::discard",
    }
}
