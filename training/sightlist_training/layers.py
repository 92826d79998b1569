"""What the networks are built from."""

import logging
import os
from typing import Any, cast

from torch import nn

from sightlist import names
from sightlist.errors import ModelError, SettingsError

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import timm

log = logging.getLogger("sightlist")


def backbone(name: str, pretrained: bool, **settings: Any) -> nn.Module:
    """One of timm's. Only `pretrained` asks the Hugging Face hub for anything."""
    if not timm.is_model(name):
        hint = names.suggestion(name, timm.list_models())
        raise SettingsError(f"timm has no backbone named '{name}'.{hint}")
    if pretrained:
        log.info("Taking the weights of %s from the Hugging Face hub, or from its cache.", name)
    try:
        return cast(nn.Module, timm.create_model(name, pretrained=pretrained, **settings))
    except Exception as error:  # of timm and the hub's client, which share no base
        what = "get the weights of" if pretrained else "build"
        reason = str(error).strip().partition("\n")[0][:200].rstrip(".")
        raise ModelError(f"Cannot {what} the backbone {name}: {reason}.") from error


def block(
    inputs: int, outputs: int, kernel: int = 3, stride: int = 1, prelu: bool = False
) -> nn.Sequential:
    """A convolution, batch normalisation and a rectifier."""
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.PReLU(outputs) if prelu else nn.ReLU(inplace=True),
    )
