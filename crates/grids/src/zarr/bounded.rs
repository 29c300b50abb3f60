//! Keeps a damaged chunk from unpacking to more than it can hold. The library's codecs believe what a chunk says.

use std::any::Any;
use std::borrow::Cow;
use std::sync::{Arc, Once};

use zarrs::array::codec::api::{
    CodecRuntimePluginV2, CodecRuntimePluginV3, PartialDecoderCapability, PartialEncoderCapability, register_codec_v2,
    register_codec_v3,
};
use zarrs::array::codec::{BloscCodec, Bz2Codec, GzipCodec, ZlibCodec, ZstdCodec};
use zarrs::array::{
    ArrayBytesRaw, BytesRepresentation, BytesToBytesCodecTraits, Codec, CodecError, CodecMetadataOptions, CodecOptions,
    CodecTraits, CodecTraitsV2, CodecTraitsV3, RecommendedConcurrency,
};
use zarrs::metadata::Configuration;
use zarrs::plugin::{ExtensionAliasesV2, ExtensionAliasesV3, ExtensionName, ZarrVersion};

use crate::cf::MAX_CHUNK_BYTES;
use crate::codecs::{self, Unpack};

/// One of the library's codecs, which decodes in another way.
#[derive(Debug)]
struct Bounded(Arc<dyn BytesToBytesCodecTraits>, Unpack);

/// The library has one registry for the process.
pub(super) fn register() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        bound::<ZstdCodec>(codecs::ZSTD);
        bound::<GzipCodec>(codecs::GZIP);
        bound::<ZlibCodec>(codecs::ZLIB);
        bound::<Bz2Codec>(codecs::BZIP2);
        bound::<BloscCodec>(codecs::BLOSC);
    });
}

fn bound<C: CodecTraitsV2 + CodecTraitsV3 + ExtensionAliasesV2 + ExtensionAliasesV3 + 'static>(unpack: Unpack) {
    let wrap = move |codec| match codec {
        Codec::BytesToBytes(inner) => Codec::BytesToBytes(Arc::new(Bounded(inner, unpack))),
        other => other,
    };
    register_codec_v2(CodecRuntimePluginV2::new(C::matches_name_v2, move |it| {
        <C as CodecTraitsV2>::create(it).map(wrap)
    }));
    register_codec_v3(CodecRuntimePluginV3::new(C::matches_name_v3, move |it| {
        <C as CodecTraitsV3>::create(it).map(wrap)
    }));
}

impl ExtensionName for Bounded {
    fn name(&self, version: ZarrVersion) -> Option<Cow<'static, str>> {
        self.0.name(version)
    }
}

impl CodecTraits for Bounded {
    fn as_any(&self) -> &dyn Any {
        self.0.as_any()
    }

    fn configuration(&self, version: ZarrVersion, options: &CodecMetadataOptions) -> Option<Configuration> {
        self.0.configuration(version, options)
    }

    fn partial_decoder_capability(&self) -> PartialDecoderCapability {
        PartialDecoderCapability { partial_read: false, partial_decode: false }
    }

    fn partial_encoder_capability(&self) -> PartialEncoderCapability {
        self.0.partial_encoder_capability()
    }
}

impl BytesToBytesCodecTraits for Bounded {
    fn into_dyn(self: Arc<Self>) -> Arc<dyn BytesToBytesCodecTraits> {
        self
    }

    fn recommended_concurrency(&self, decoded: &BytesRepresentation) -> Result<RecommendedConcurrency, CodecError> {
        self.0.recommended_concurrency(decoded)
    }

    fn encoded_representation(&self, decoded: &BytesRepresentation) -> BytesRepresentation {
        self.0.encoded_representation(decoded)
    }

    fn encode<'a>(&self, bytes: ArrayBytesRaw<'a>, options: &CodecOptions) -> Result<ArrayBytesRaw<'a>, CodecError> {
        self.0.encode(bytes, options)
    }

    fn decode<'a>(
        &self,
        bytes: ArrayBytesRaw<'a>,
        decoded: &BytesRepresentation,
        _: &CodecOptions,
    ) -> Result<ArrayBytesRaw<'a>, CodecError> {
        let room = decoded.size().map_or(MAX_CHUNK_BYTES, |size| MAX_CHUNK_BYTES.min(size as usize));
        Ok(self.1(&bytes, room)?.into())
    }
}
