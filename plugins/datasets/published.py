"""The figures that the two papers report, to show beside ours."""

# Chauhan et al., root-PEHE in and out of sample: Table 1, Table 2 and Table 3.
_SNET_PAPER = {
    "tlearner": ((2.2822, 2.5233), (1.1007, 1.3686), (1.1007, 1.3686)),
    "slearner": ((0.4750, 0.4772), (2.5331, 2.8332), (2.5331, 2.8332)),
    "tarnet": ((0.5950, 0.5847), (0.7837, 1.0935), (0.7837, 1.0935)),
    "cfrnet": ((0.5950, 0.5846), (0.8165, 1.1277), (0.8165, 1.1277)),
    "flextenet": ((1.7150, 1.7103), (1.1238, 1.3954), (1.1238, 1.3954)),
    "tedvae": ((), (1.5004, 1.6018), ()),
    "dragonnet": ((0.5361, 0.5251), (0.8026, 1.1097), (0.7314, 1.0563)),
    "dragonnet+": ((0.5414, 0.5220), (0.7924, 1.1125), (0.7269, 1.0478)),
    "dragonnet-tr": ((1.2161, 1.2027), (1.9190, 2.1935), (1.8887, 2.1403)),
    "dragonnet-tr+": ((1.0149, 0.9976), (1.7087, 1.9744), (1.6696, 1.9452)),
    "drcfr": ((0.4785, 0.4745), (0.8680, 1.1908), (0.8654, 1.190)),
    "drcfr+": ((0.4742, 0.4688), (0.8616, 1.1897), (0.8418, 1.179)),
    "snet": ((0.4264, 0.4116), (1.0586, 1.4030), (0.99, 1.30)),
    "snet+": ((0.4147, 0.4008), (1.0459, 1.3839), (0.99, 1.29)),
}
# Zhao and Heffernan, Table 2. It names no split, so it stands beside the harder one.
_RESIDUAL_PAPER = {
    "nn4": (2.0, 0.5, 1.9),
    "bnn": (1.7, 0.3, 1.6),
    "cfr": (1.4, 0.2, 1.6),
    "rcn": (1.1, 0.05, 1.4),
}


def snet_paper(model: str, table: int) -> dict[str, float]:
    figures = _SNET_PAPER[model][table - 1] if model in _SNET_PAPER else ()
    return dict(zip(("pehe_in", "pehe_out"), figures, strict=False))


def residual_paper(model: str) -> dict[str, float]:
    figures = _RESIDUAL_PAPER.get(model.removesuffix("-wasserstein"), ())
    return dict(zip(("eps_ite_out", "eps_ate_out", "pehe_out"), figures, strict=False))
