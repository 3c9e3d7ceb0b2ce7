"""The layouts of public chest data sets, one file each."""

import zoo
from zoo_datasets import covid_ct, covid_qu_ex


@zoo.hookimpl
def zoo_layouts() -> list[zoo.LayoutSpec]:
    return [covid_ct.LAYOUT, covid_qu_ex.LAYOUT]
