"""Edits a checkpoint in place."""

import json

import safetensors
import safetensors.torch


def edited(path, change):
    with safetensors.safe_open(path, "pt") as file:
        metadata = file.metadata()
        tensors = {name: file.get_tensor(name) for name in list(file.keys())}
    change(metadata, tensors)
    safetensors.torch.save_file(tensors, path, metadata)


def with_settings_changed(path, change):
    def rewrite(metadata, _):
        attachment = json.loads(metadata["attachment"])
        change(attachment["options"])
        metadata["attachment"] = json.dumps(attachment)

    edited(path / "checkpoint.safetensors", rewrite)
