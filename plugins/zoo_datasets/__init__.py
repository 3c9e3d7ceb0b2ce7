"""The layouts of public chest data sets, one file each."""

import zoo
from zoo_datasets import (
    chexpert,
    cov19_ct_db,
    covid_ct,
    covid_qu_ex,
    covid_xray_5k,
    nih,
    radiography,
    rsna,
    sars_cov_2_ct,
    siim,
)


@zoo.hookimpl
def zoo_layouts() -> list[zoo.LayoutSpec]:
    x_ray = (chexpert, covid_qu_ex, covid_xray_5k, nih, radiography, rsna, siim)
    return [module.LAYOUT for module in (*x_ray, cov19_ct_db, covid_ct, sars_cov_2_ct)]
