"""Each rank takes the card of its local rank."""

import os

import pytest

import sciconfig as sc


@pytest.mark.filterwarnings("ignore:.*CPU-only build")
@pytest.mark.parametrize(
    ("mask", "devices", "local_rank", "card"),
    [
        (None, None, 2, "2"),
        ("3,5", None, 1, "5"),
        ("3,5", None, 2, "3"),
        ("4", None, 3, "4"),
        ("1,3,5", "1,2", 1, "5"),
    ],
)
def test_a_rank_sees_one_card_of_the_inherited_mask(cards, mask, devices, local_rank, card):
    cards(RANK="5", WORLD_SIZE="8", LOCAL_RANK=str(local_rank), LOCAL_WORLD_SIZE="4")
    cards(CUDA_DEVICE_ORDER="PCI_BUS_ID", SCICONFIG_DEVICES=devices or "")
    if mask:
        cards(CUDA_VISIBLE_DEVICES=mask)
    sc.configure()
    assert os.environ["CUDA_VISIBLE_DEVICES"] == sc.to_environ()["CUDA_VISIBLE_DEVICES"] == card
