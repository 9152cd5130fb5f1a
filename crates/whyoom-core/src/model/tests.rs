use serde_json::json;

use super::samples::{kinds, llama};
use super::*;

#[test]
fn a_config_gives_the_published_count_and_cache() {
    let model = llama(json!({})).unwrap();
    assert_eq!(model.parameters(), 8_030_261_248);
    assert_eq!(model.kv_bytes(1, 2.0), Bytes(131_072));
}

#[test]
fn each_kind_of_layer_caches_what_it_must() {
    let [_, sliding, latent, _, recurrent, _] =
        kinds().map(|kind| llama(kind).unwrap().kv_bytes(8192, 2.0));
    assert_eq!(sliding, Bytes(4096) * (5 * 8192 + 27 * 1024));
    assert_eq!(latent, Bytes(576 * 2) * 32 * 8192);
    assert_eq!(recurrent, Bytes(4096) * 8 * 8192);
}

#[test]
fn quantisation_spares_embeddings_and_the_modules_that_it_lists() {
    let weights = |config| {
        llama(json!({"quantization_config": config}))
            .unwrap()
            .weights_bytes()
            .to_string()
    };
    assert_eq!(
        weights(json!({"quant_method": "awq", "bits": 4, "group_size": 128})),
        "5.33 GiB"
    );
    assert_eq!(weights(json!({"quant_method": "fp8"})), "8.46 GiB");
    assert_eq!(
        weights(json!({"quant_method": "fp8", "ignored_layers": ["model.layers.*.self_attn"]})),
        "9.71 GiB"
    );
}

#[test]
fn a_module_is_found_at_the_end_of_a_long_list() {
    let weights = |ignore: Vec<String>| {
        llama(json!({"quantization_config": {"quant_method": "fp8", "ignore": ignore}}))
            .unwrap()
            .weights_bytes()
    };
    let experts = (0..5000).map(|expert| format!("model.layers.1.mlp.experts.{expert}.w1"));
    let attention = (0..32).map(|layer| format!("model.layers.{layer}.self_attn"));
    assert_eq!(
        weights(experts.chain(attention).collect()),
        weights(vec!["model.layers.**.self_attn".into()])
    );
}

#[test]
fn absurd_configs_are_invalid_and_strange_ones_unsupported() {
    for changes in [
        json!({"num_hidden_layers": 4_000_000}),
        json!({"hidden_size": -1}),
        json!({"num_attention_heads": 0}),
        json!({"vocab_size": "many"}),
        json!({"model_type": "a".repeat(200)}),
        json!({"quantization_config": {"quant_method": "gptq", "bits": 900}}),
    ] {
        assert!(
            matches!(llama(changes.clone()), Err(ModelError::Invalid(_))),
            "{changes}"
        );
    }
    for changes in [
        json!({"layer_types": ["folded_attention"]}),
        json!({"kv_source_layer_ids": [4, 12]}),
        json!({"quantization_config": {"quant_method": "novel"}}),
    ] {
        assert!(
            matches!(llama(changes.clone()), Err(ModelError::Unsupported(_))),
            "{changes}"
        );
    }
}

#[test]
fn a_row_of_the_catalogue_reads_back() {
    for kind in kinds() {
        let model = llama(kind).unwrap();
        let row = serde_json::to_string(&model).unwrap();
        assert_eq!(
            serde_json::from_str::<Model>(&row).unwrap().shape,
            model.shape
        );
    }
}

#[test]
fn a_model_is_found_under_the_names_that_people_give_it() {
    for (name, format) in [
        ("meta-llama/Llama-3.1-8B-Instruct", None),
        (
            "/cache/models--meta-llama--Llama-3.1-8B/snapshots/0e9e39f",
            None,
        ),
        ("NousResearch/Hermes-3-Llama-3.1-8B", None),
        (
            "hugging-quants/Meta-Llama-3.1-8B-Instruct-AWQ-INT4",
            Some("AWQ"),
        ),
        (
            r"C:\models\Meta-Llama-3.1-8B-Instruct-Q5_K_S-00001-of-00002.gguf",
            Some("Q5_K_S"),
        ),
        ("llama3.1:8b-instruct-q8_0", Some("Q8_0")),
        ("Llama-3.1-8B-Instruct-q4f16_1-MLC", Some("q4f16_1")),
        ("Llama-3.1-8B-Instruct-q3f16_0", Some("q3f16_0")),
    ] {
        let model = Model::from_name(name).expect(name);
        assert_eq!(model.parameters(), 8_030_261_248, "{name}");
        assert_eq!(
            model.quant.map(|quant| quant.name).as_deref(),
            format,
            "{name}"
        );
    }
}

#[test]
fn a_relative_with_another_shape_is_not_mistaken_for_the_model() {
    for name in [
        "yuhuili/EAGLE-LLaMA3.1-Instruct-8B",
        "Llama-3.1-8B-lora",
        "Llama-3.1-18B",
        "phi-4-huge",
        "",
    ] {
        assert_eq!(Model::from_name(name), None, "{name}");
    }
}

#[test]
fn a_name_alone_gives_a_rough_size() {
    let gibibytes =
        |name| Outline::from_name(name).map(|outline| outline.weights_bytes().as_gib().round());
    assert_eq!(gibibytes("Foo-13B-AWQ"), Some(6.0));
    assert_eq!(gibibytes("Foo-8x7b"), Some(84.0));
    assert_eq!(gibibytes("foo3:70b"), Some(39.0));
    for silent in ["Foo-17B-16E", "foo-E4B", "Foo-1M", "foo"] {
        assert_eq!(gibibytes(silent), None, "{silent}");
    }
}

#[test]
fn compressed_layers_cache_one_entry_for_several_tokens() {
    let model = llama(json!({
        "num_hidden_layers": 3, "compress_ratios": [0, 4, 128], "head_dim": 512, "sliding_window": 128,
        "o_lora_rank": 1024, "o_groups": 8, "q_lora_rank": 1024, "index_head_dim": 128,
    }));
    let values = 128 * 512 + 4096 * (512 / 4 + 512 / 128);
    assert_eq!(model.unwrap().kv_bytes(4096, 2.0), Bytes(2 * values));
}

#[test]
fn a_searched_layer_may_lack_attention_and_an_encoder_has_no_cache() {
    let block = |absent: bool| json!({"attention": {"no_op": absent, "n_heads_in_group": 4}, "ffn": {"ffn_mult": 5.25}});
    let searched =
        llama(json!({"num_hidden_layers": 2, "block_configs": [block(false), block(true)]}))
            .unwrap();
    assert_eq!(searched.kv_bytes(1, 2.0), Bytes(4096));
    assert_eq!(searched.shape.layers[1].dense, 14336);
    assert_eq!(
        llama(json!({"model_type": "bert"}))
            .unwrap()
            .kv_bytes(512, 2.0),
        Bytes::ZERO
    );
}

/// The sizes are those of published files.
#[test]
fn a_gguf_by_name_is_as_large_as_the_quantiser_makes_it() {
    for (name, gibibytes) in [
        ("Llama-3.1-8B-Q2_K.gguf", 2.95),
        ("Llama-3.1-8B-IQ2_M.gguf", 2.74),
        ("Llama-3.1-8B-Q3_K_M.gguf", 3.74),
        ("Llama-3.1-8B-IQ4_XS.gguf", 4.14),
        ("Llama-3.1-8B-Q4_K_M.gguf", 4.58),
        ("Llama-3.1-8B-q5km.gguf", 5.33),
        ("Llama-3.1-8B-Q8_0.gguf", 7.95),
        ("ggml-org/gpt-oss-20b-GGUF", 11.27),
        ("gpt-oss:20b", 12.85),
        // No K-quant divides its rows of 2688 and 1856.
        ("Nemotron-3-Nano-30B-A3B-Q4_K_M.gguf", 22.96),
    ] {
        let sized = Model::from_name(name).unwrap().weights_bytes().as_gib();
        assert!((sized / gibibytes - 1.0).abs() < 0.012, "{name}: {sized}");
    }
}

#[test]
fn gemma_4_has_its_experts_outside_the_block_that_is_spared() {
    let model = llama(json!({
        "model_type": "gemma4_text", "num_experts": 64, "moe_intermediate_size": 512, "enable_moe_block": true,
        "quantization_config": {"quant_algo": "NVFP4", "exclude_modules": ["model.layers.*.mlp*"]},
    }));
    let quant = model.unwrap().quant.unwrap();
    assert_eq!((quant.experts, quant.dense), (4.5, 16.0));
}
