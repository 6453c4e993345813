"""Download IBM's Granite 4.0 350M and write it as an 8-bit GGUF file: `python granite_to_gguf.py OUT.gguf`.

The checkpoint calls itself a hybrid, but every layer is attention and there are no experts, so it is written as
llama.cpp's dense `granite` architecture. That needs neither PyTorch nor llama.cpp's source tree.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  # teaches NumPy bfloat16
import numpy as np
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file

REPOSITORY = "ibm-granite/granite-4.0-350m"


def describe(writer: gguf.GGUFWriter, config: dict) -> None:
    writer.add_name(REPOSITORY)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["shared_intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_attention_scale(config["attention_multiplier"])
    writer.add_embedding_scale(config["embedding_multiplier"])
    writer.add_residual_scale(config["residual_multiplier"])
    writer.add_logit_scale(config["logits_scaling"])


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    types = [gguf.TokenType.NORMAL] * len(tokens)
    for added in tokenizer["added_tokens"]:
        types[added["id"]] = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("dbrx")  # llama.cpp's name for the pattern that this tokenizer splits on
    writer.add_token_list(tokens)
    writer.add_token_types(types)
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)


def tensors(folder: Path, config: dict) -> Iterator[tuple[str, np.ndarray]]:
    weights = load_file(folder / "model.safetensors")
    yield "token_embd", weights["model.embed_tokens.weight"]
    yield "output_norm", weights["model.norm.weight"]
    for number in range(config["num_hidden_layers"]):
        prefix = f"model.layers.{number}."
        layer = {name.split(".")[-2]: weight for name, weight in weights.items() if name.startswith(prefix)}
        gate, up = np.split(layer["input_linear"], 2)
        renamed = {
            "attn_norm": layer["input_layernorm"],
            "attn_q": paired(layer["q_proj"], config["num_attention_heads"]),
            "attn_k": paired(layer["k_proj"], config["num_key_value_heads"]),
            "attn_v": layer["v_proj"],
            "attn_output": layer["o_proj"],
            "ffn_norm": layer["post_attention_layernorm"],
            "ffn_gate": gate,
            "ffn_up": up,
            "ffn_down": layer["output_linear"],
        }
        yield from ((f"blk.{number}.{name}", weight) for name, weight in renamed.items())


def paired(weight: np.ndarray, heads: int) -> np.ndarray:
    """The checkpoint rotates each head's first half against its second; llama.cpp rotates neighbouring rows."""
    return weight.reshape(heads, 2, -1, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)


def main(target: Path) -> None:
    folder = Path(snapshot_download(REPOSITORY))
    config = json.loads((folder / "config.json").read_bytes())
    draft = target.with_suffix(".part")
    writer = gguf.GGUFWriter(draft, "granite")
    describe(writer, config)
    add_tokenizer(writer, folder)
    for name, weight in tensors(folder, config):
        kind = gguf.GGMLQuantizationType.Q8_0 if weight.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(f"{name}.weight", gguf.quantize(weight.astype(np.float32), kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    draft.replace(target)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
