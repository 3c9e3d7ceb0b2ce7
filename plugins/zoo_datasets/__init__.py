"""The layouts of public chest data sets, one file each."""

import zoo
from zoo_datasets import (
    chexpert,
    cohen,
    cov19_ct_db,
    covid_ct,
    covid_qu_ex,
    covid_xray_5k,
    covidx,
    mimic,
    nih,
    nlm_tuberculosis,
    padchest,
    radiography,
    rsna,
    sars_cov_2_ct,
    siim,
    tbx11k,
    vindr,
)


@zoo.hookimpl
def zoo_layouts() -> list[zoo.LayoutSpec]:
    general = (chexpert, mimic, nih, padchest, rsna, tbx11k, vindr)
    covid = (
        cohen,
        covid_qu_ex,
        covid_xray_5k,
        covidx,
        radiography,
        siim,
        cov19_ct_db,
        covid_ct,
        sars_cov_2_ct,
    )
    return [*(module.LAYOUT for module in (*general, *covid)), *nlm_tuberculosis.LAYOUTS]
