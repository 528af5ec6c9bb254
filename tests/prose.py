"""A paragraph of ordinary prose in several languages, written for these tests."""

PROSE = {
    "en": "The river runs through the middle of the old town and past the market. Every morning the farmers bring "
    "fresh vegetables from the hills to sell there. Children cross the stone bridge on their way to school.\n"
    "In spring the water rises and covers the lower meadows for several weeks. People have learned to live with "
    "that rhythm over many centuries. Visitors often stay much longer than they had planned.",
    "de": "Der Fluss, der durch die Altstadt fließt, ist im Frühjahr besonders breit. Jeden Morgen bringen Bauern, "
    "Gärtner und Händler frisches Gemüse zum Markt. „Das war schon immer so“, sagt eine Frau, die Äpfel verkauft.\n"
    "Wenn das Wasser steigt, werden Wiesen, Wege und Gärten überschwemmt. Die Menschen haben gelernt, damit zu "
    "leben. Viele Gäste bleiben länger, als sie geplant hatten, und kommen wieder.",
    "fr": "La rivière traverse la vieille ville et longe la place du marché. Chaque matin, les paysans apportent des "
    "légumes frais depuis les collines. Les enfants passent sur le pont de pierre pour aller à l'école.\n"
    "Au printemps, l'eau monte et recouvre les prés pendant plusieurs semaines. Les habitants ont appris à vivre "
    "avec ce rythme. Les visiteurs restent souvent plus longtemps que prévu.",
    "zh": "这条河穿过老城的中心，从集市旁边缓缓流过。每天早晨，农民们都会从山上带来新鲜的蔬菜。孩子们走过石桥去上学。\n"
    "到了春天，河水上涨，会把低处的草地淹没好几个星期。几百年来，人们已经习惯了这样的生活。游客常常比原计划住得更久。",
    "ja": "川は古い町の真ん中を通り、市場のそばを流れています。毎朝、農家の人たちが山から新鮮な野菜を運んできます。"
    "子どもたちは石の橋を渡って学校へ行きます。\n春になると水が増えて、低い草地は何週間も沈みます。"
    "人々は長い年月をかけてその暮らしに慣れました。旅行者は予定より長く滞在することが多いです。",
    "th": "แม่น้ำไหลผ่านใจกลางเมืองเก่าและผ่านตลาดไปอย่างช้าๆ ทุกเช้าชาวสวนจะนำผักสดจากภูเขามาขายที่นี่ "
    "เด็กนักเรียนเดินข้ามสะพานหินเพื่อไปโรงเรียน พ่อค้าแม่ค้าเริ่มตั้งร้านกันตั้งแต่ฟ้ายังไม่สว่าง\n"
    "เมื่อถึงฤดูฝนน้ำจะขึ้นสูงและท่วมทุ่งหญ้าเป็นเวลาหลายสัปดาห์ ผู้คนเรียนรู้ที่จะอยู่กับธรรมชาติมานานหลายร้อยปี "
    "นักท่องเที่ยวมักจะพักอยู่นานกว่าที่ตั้งใจไว้ หลายคนกลับมาเยี่ยมเมืองนี้อีกครั้งในปีถัดไป",
    "hi": "नदी पुराने शहर के बीच से होकर बाज़ार के पास बहती है। हर सुबह किसान पहाड़ियों से ताज़ी सब्ज़ियाँ लाते हैं। "
    "बच्चे पत्थर का पुल पार करके स्कूल जाते हैं।\nबरसात में पानी बढ़ जाता है और कई हफ़्तों तक मैदान डूबे रहते हैं। "
    "लोगों ने सदियों में इसके साथ जीना सीख लिया है। यात्री अक्सर अपनी योजना से ज़्यादा दिन रुकते हैं।",
    "ar": "يمر النهر في وسط المدينة القديمة بالقرب من السوق الكبير. وفي كل صباح يأتي المزارعون من التلال بالخضار "
    "الطازجة لبيعها هناك. يعبر الأطفال الجسر الحجري في طريقهم إلى المدرسة.\nوفي الربيع يرتفع الماء ويغطي الحقول "
    "المنخفضة عدة أسابيع. وقد تعلم الناس أن يعيشوا مع ذلك على مر القرون. وكثيرا ما يبقى الزوار أطول مما خططوا له.",
}
ENGLISH = PROSE["en"]
